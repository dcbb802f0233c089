// An OpenCL program that computes on the host between launches, and prints its seconds.
//   launch-loop LAUNCHES HOST_STEPS_EACH
#include <CL/cl.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const long launches = strtol(argv[1], nullptr, 10);
  const long steps = strtol(argv[2], nullptr, 10);
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  const char* source = "kernel void nothing() {}";
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  clBuildProgram(program, 1, &device, "", nullptr, nullptr);
  cl_kernel kernel = clCreateKernel(program, "nothing", nullptr);
  if (clEnqueueTask(queue, kernel, 0, nullptr, nullptr) != CL_SUCCESS) return 1;
  clFinish(queue);

  const auto start = std::chrono::steady_clock::now();
  unsigned long state = 1;
  for (long i = 0; i < launches; ++i) {
    for (long step = 0; step < steps; ++step) {
      state = state * state + 3;
      asm volatile("" : "+r"(state));
    }
    clEnqueueTask(queue, kernel, 0, nullptr, nullptr);
  }
  clFinish(queue);
  printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return 0;
}
