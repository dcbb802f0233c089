// The demo's workload: matrix products and vector sums on the first OpenCL device, checked on the
// host. It knows nothing of perf-weave. Usage: weave-example-opencl [SIZE [STEPS]]
#include <CL/cl.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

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

using Matrix = std::vector<float>;

void check(cl_int status, const char* what) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "%s failed with OpenCL error %d\n", what, status);
  exit(1);
}

// Calls a clCreate* function.
template <class Create, class... Args>
auto create(const char* what, Create function, Args... args) {
  cl_int status = CL_SUCCESS;
  auto object = function(args..., &status);
  check(status, what);
  return object;
}

cl_kernel make_kernel(cl_program program, const char* name, std::initializer_list<cl_mem> buffers) {
  cl_kernel kernel = create(name, clCreateKernel, program, name);
  cl_uint index = 0;
  for (const cl_mem& buffer : buffers)
    check(clSetKernelArg(kernel, index++, sizeof(cl_mem), &buffer), name);
  return kernel;
}

// The device waits while the host does this, as it would for a data loader.
__attribute__((noinline)) void prepare_input(Matrix& matrix, size_t step) {
  for (size_t i = 0; i < matrix.size(); ++i) matrix[i] = std::sin(static_cast<float>(i + step));
}

// One row of a * b + a.
__attribute__((noinline)) bool row_is_right(const Matrix& a, const Matrix& b, const Matrix& result,
                                            size_t n, size_t row) {
  for (size_t column = 0; column < n; ++column) {
    double expected = a[row * n + column];
    for (size_t k = 0; k < n; ++k) expected += double{a[row * n + k]} * b[k * n + column];
    if (!(std::fabs(expected - result[row * n + column]) < 1e-2)) return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  const size_t n = argc > 1 ? strtoul(argv[1], nullptr, 10) : 256;
  const size_t steps = argc > 2 ? strtoul(argv[2], nullptr, 10) : 20;
  if (n == 0 || n > 8192 || steps == 0) {
    fprintf(stderr, "usage: %s [SIZE (1 to 8192) [STEPS]]\n", argv[0]);
    return 2;
  }

  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  check(clGetPlatformIDs(1, &platform, nullptr), "Finding an OpenCL platform");
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr), "Finding a device");
  cl_context context =
      create("clCreateContext", clCreateContext, nullptr, 1, &device, nullptr, nullptr);
  cl_command_queue queue = create("clCreateCommandQueue", clCreateCommandQueue, context, device, 0);
  const char* source = kSource;
  cl_program program =
      create("clCreateProgram", clCreateProgramWithSource, context, 1, &source, nullptr);
  check(clBuildProgram(program, 1, &device, "", nullptr, nullptr), "clBuildProgram");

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
  for (size_t step = 0; step < steps; ++step) {
    prepare_input(a, step);
    const size_t square[] = {n, n};
    check(clEnqueueWriteBuffer(queue, a_buffer, CL_FALSE, 0, bytes, a.data(), 0, nullptr, nullptr),
          "Writing");
    check(clEnqueueNDRangeKernel(queue, gemm, 2, nullptr, square, nullptr, 0, nullptr, nullptr),
          "gemm");
    check(clEnqueueNDRangeKernel(queue, add, 1, nullptr, &elements, nullptr, 0, nullptr, nullptr),
          "vector_add");
    check(clEnqueueReadBuffer(queue, sum, CL_TRUE, 0, bytes, result.data(), 0, nullptr, nullptr),
          "Reading");
    if (!row_is_right(a, b, result, n, step % n)) {
      fprintf(stderr, "Step %zu gave a wrong result\n", step);
      return 1;
    }
  }
  printf("%zu steps of %zu x %zu gemm and vector_add: results are right\n", steps, n, n);

  for (cl_kernel kernel : {gemm, add}) clReleaseKernel(kernel);
  for (cl_mem memory : on_device) clReleaseMemObject(memory);
  clReleaseProgram(program);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
}
