// Matrix products and vector sums on the first OpenCL device, checked on the host. It uses nothing
// of perf-weave.
//
// Usage: weave-example-opencl [SIZE [STEPS [--times]]]
#include <CL/cl.h>

#include "gemm.h"
#include "opencl_helpers.h"

namespace {

constexpr const char* kSource = R"(
kernel void gemm(global const float* a, global const float* b, global float* c) {
  size_t n = get_global_size(0), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (size_t k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}
kernel void vector_add(global const float* a, global const float* b, global float* c) {
  size_t i = get_global_id(0);
  c[i] = a[i] + b[i];
})";

// Returns how long the event's command ran, and releases the event.
double take_duration_ns(cl_event event) {
  cl_ulong start = 0, end = 0;
  check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, nullptr),
        "Timing");
  check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, nullptr),
        "Timing");
  clReleaseEvent(event);
  return static_cast<double>(end - start);
}

}  // namespace

int main(int argc, char** argv) {
  const Job job(argc, argv);
  const size_t n = job.n, steps = job.steps;

  cl_device_id device = first_device();
  cl_context context =
      create("clCreateContext", clCreateContext, nullptr, 1, &device, nullptr, nullptr);
  cl_command_queue queue = create("clCreateCommandQueue", clCreateCommandQueue, context, device,
                                  job.prints_times ? CL_QUEUE_PROFILING_ENABLE : 0);
  cl_program program = build_program(context, kSource, "");

  const size_t elements = n * n;
  const size_t bytes = elements * sizeof(float);
  const auto buffer = [&] {
    return create("clCreateBuffer", clCreateBuffer, context, CL_MEM_READ_WRITE, bytes, nullptr);
  };
  cl_mem on_device[] = {buffer(), buffer(), buffer(), buffer()};
  const auto [a_buffer, b_buffer, product, sum] = on_device;
  cl_kernel gemm = make_kernel(program, "gemm", {a_buffer, b_buffer, product});
  cl_kernel add = make_kernel(program, "vector_add", {product, a_buffer, sum});

  Matrix a(elements);
  Matrix b(elements);
  Matrix result(elements);
  prepare_input(b, steps);
  check(clEnqueueWriteBuffer(queue, b_buffer, CL_TRUE, 0, bytes, b.data(), 0, nullptr, nullptr),
        "Writing");
  double gemm_ns = 0;
  const auto start = std::chrono::steady_clock::now();
  for (size_t step = 0; step < steps; ++step) {
    prepare_input(a, step);
    const size_t square[] = {n, n};
    cl_event timed = nullptr;
    check(clEnqueueWriteBuffer(queue, a_buffer, CL_FALSE, 0, bytes, a.data(), 0, nullptr, nullptr),
          "Writing");
    check(clEnqueueNDRangeKernel(queue, gemm, 2, nullptr, square, nullptr, 0, nullptr,
                                 job.prints_times ? &timed : nullptr),
          "gemm");
    check(clEnqueueNDRangeKernel(queue, add, 1, nullptr, &elements, nullptr, 0, nullptr, nullptr),
          "vector_add");
    check(clEnqueueReadBuffer(queue, sum, CL_TRUE, 0, bytes, result.data(), 0, nullptr, nullptr),
          "Reading");
    if (timed != nullptr) gemm_ns += take_duration_ns(timed);
    job.check_step(a, b, result, step);
  }
  job.print_result(gemm_ns, start);

  for (cl_kernel kernel : {gemm, add}) clReleaseKernel(kernel);
  for (cl_mem memory : on_device) clReleaseMemObject(memory);
  clReleaseProgram(program);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
}
