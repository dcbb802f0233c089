// An OpenCL program that launches from 50 frames deep, on 20 KiB of stack, as a framework does.
//   deep-launches COUNT [_exit | exec | unfinished]
//
// A user event holds the queue back, so that nothing else runs meanwhile. The program prints the
// launching thread's CPU time for each launch in ns, and then lets the kernels run. With a further
// word it ends abruptly, in that way, once they have, or with "unfinished" before they do.
#include <CL/cl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/clock.h"

namespace {

constexpr int kDepth = 50;
constexpr size_t kBytesPerFrame = 400;

cl_command_queue queue;
cl_kernel kernel;

// Each level is a function of its own, and the barriers keep its frame and its call.
template <int kLevel>
[[gnu::noinline]] void launch_from_depth() {
  char local[kBytesPerFrame];
  asm volatile("" : : "r"(local) : "memory");
  if constexpr (kLevel > 1) {
    launch_from_depth<kLevel - 1>();
  } else {
    const size_t one = 1;
    if (clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, nullptr, 0, nullptr, nullptr) != 0)
      abort();
  }
  asm volatile("" : : : "memory");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const long count = strtol(argv[1], nullptr, 10);
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  queue = clCreateCommandQueue(context, device, 0, nullptr);
  const char* source = "kernel void nothing() {}";
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  clBuildProgram(program, 1, &device, "", nullptr, nullptr);
  kernel = clCreateKernel(program, "nothing", nullptr);

  cl_event gate = clCreateUserEvent(context, nullptr);
  clEnqueueMarkerWithWaitList(queue, 1, &gate, nullptr);
  const uint64_t start = weave::clock_ns(CLOCK_THREAD_CPUTIME_ID);
  for (long i = 0; i < count; ++i) launch_from_depth<kDepth>();
  const uint64_t elapsed = weave::clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
  printf("%f\n", static_cast<double>(elapsed) / static_cast<double>(count));
  fflush(stdout);

  const std::string_view ending = argc > 2 ? argv[2] : "";
  if (ending == "unfinished") _exit(0);
  clSetUserEventStatus(gate, CL_COMPLETE);
  clFinish(queue);
  if (ending == "_exit") _exit(0);
  if (ending == "exec") execlp("true", "true", nullptr);
  return 0;
}
