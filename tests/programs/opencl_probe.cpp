// An OpenCL program that prints what it did and saw, to compare with a recording of it.
//
//   opencl-probe timed N    N launches of one kernel and 2N of another, with its own profiling
//   opencl-probe observe    everything by which a program could notice the layer
//   opencl-probe killed N   N calls of clFinish, then SIGKILL
//   opencl-probe worker N   N launches without events in a forked child that ends with _exit
#include <CL/cl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

constexpr const char* kSource = R"(
kernel void slow(global uint* x) { for (int i = 0; i < 2000; ++i) x[get_global_id(0)] = x[get_global_id(0)] * 3 + 1; }
kernel void quick(global uint* x) { x[get_global_id(0)] += 1; })";
constexpr size_t kItems = 256;
constexpr size_t kGroup = 16;

void check(cl_int status) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "OpenCL error %d\n", status);
  exit(1);
}

struct Setup {
  explicit Setup(const cl_queue_properties* properties) {
    cl_platform_id platform = nullptr;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueueWithProperties(context, device, properties, nullptr);
    const char* source = kSource;
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, kItems * sizeof(cl_uint), nullptr, nullptr);
    slow = clCreateKernel(program, "slow", nullptr);
    quick = clCreateKernel(program, "quick", nullptr);
    for (cl_kernel kernel : {slow, quick})
      check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
    const cl_uint one = 1;
    check(clEnqueueFillBuffer(queue, buffer, &one, sizeof one, 0, kItems * sizeof one, 0, nullptr,
                              nullptr));
  }

  cl_int launch(cl_kernel kernel, cl_event* event, cl_event after = nullptr) const {
    return clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &kItems, &kGroup,
                                  after != nullptr ? 1 : 0, after != nullptr ? &after : nullptr,
                                  event);
  }

  cl_uint first_value() const {
    cl_uint value = 0;
    check(
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, nullptr, nullptr));
    return value;
  }

  cl_device_id device = nullptr;
  cl_context context;
  cl_command_queue queue;
  cl_mem buffer;
  cl_kernel slow, quick;
};

void time_kernel(const Setup& setup, cl_kernel kernel, const char* name, long count) {
  cl_ulong total = 0;
  for (long i = 0; i < count; ++i) {
    cl_event event = nullptr;
    check(setup.launch(kernel, &event));
    check(clWaitForEvents(1, &event));
    cl_ulong start = 0;
    cl_ulong end = 0;
    check(
        clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, nullptr));
    check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, nullptr));
    total += end - start;
    clReleaseEvent(event);
  }
  printf("%s %ld %lu\n", name, count, total);
}

void timed(long count) {
  const cl_queue_properties profiling[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
  const Setup setup(profiling);
  time_kernel(setup, setup.slow, "slow", count);
  time_kernel(setup, setup.quick, "quick", 2 * count);
  setup.first_value();
}

void observe_queue(cl_command_queue queue) {
  cl_command_queue_properties flags = 0;
  clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, nullptr);
  size_t size = 0;
  const cl_int status = clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, nullptr, &size);
  printf("queue flags %lu, list status %d size %zu\n", flags, status, size);
}

void observe() {
  const Setup setup(nullptr);
  const cl_queue_properties plain[] = {CL_QUEUE_PROPERTIES, 0, 0};
  observe_queue(setup.queue);
  observe_queue(clCreateCommandQueueWithProperties(setup.context, setup.device, plain, nullptr));
  observe_queue(clCreateCommandQueue(setup.context, setup.device, 0, nullptr));
  check(clFinish(setup.queue));

  cl_event gate = clCreateUserEvent(setup.context, nullptr);
  cl_event event = nullptr;
  check(setup.launch(setup.slow, &event, gate));
  cl_uint references = 0;
  clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof references, &references, nullptr);
  check(clSetUserEventStatus(gate, CL_COMPLETE));
  check(clWaitForEvents(1, &event));
  cl_ulong time = 0;
  printf("references %u, profiling %d\n", references,
         clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr));

  cl_event untouched = nullptr;
  const cl_int refused = clEnqueueNDRangeKernel(setup.queue, setup.quick, 0, nullptr, &kItems,
                                                nullptr, 0, nullptr, &untouched);
  printf("bad launch %d, event set %d\n", refused, untouched != nullptr ? 1 : 0);
  check(setup.launch(setup.quick, nullptr));
  printf("result %u\n", setup.first_value());
}

void killed(long count) {
  const Setup setup(nullptr);
  for (long i = 0; i < count; ++i) check(clFinish(setup.queue));
  raise(SIGKILL);
}

void worker(long count) {
  if (fork() != 0) {
    wait(nullptr);
    return;
  }
  const Setup setup(nullptr);
  for (long i = 0; i < count; ++i) check(setup.launch(setup.quick, nullptr));
  check(clFinish(setup.queue));
  clReleaseCommandQueue(setup.queue);
  _exit(0);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  const long count = argc > 2 ? strtol(argv[2], nullptr, 10) : 1;
  if (mode == "timed") {
    timed(count);
  } else if (mode == "observe") {
    observe();
  } else if (mode == "killed") {
    killed(count);
  } else if (mode == "worker") {
    worker(count);
  } else {
    return 2;
  }
}
