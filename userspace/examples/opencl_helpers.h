// What the OpenCL examples share: finding a device, building kernels, and exiting on an error.
#pragma once

#include <CL/cl.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

inline void check(cl_int status, const char* action) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "%s failed with OpenCL error %d\n", action, status);
  exit(1);
}

// Calls a clCreate* function, which returns its status through its last argument, and checks that.
template <class Create, class... Args>
auto create(const char* action, Create function, Args... args) {
  cl_int status = CL_SUCCESS;
  auto object = function(args..., &status);
  check(status, action);
  return object;
}

inline cl_device_id first_device() {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  check(clGetPlatformIDs(1, &platform, nullptr), "Finding an OpenCL platform");
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr), "Finding a device");
  return device;
}

inline cl_program build_program(cl_context context, const char* source, const char* options) {
  cl_program program =
      create("clCreateProgram", clCreateProgramWithSource, context, 1, &source, nullptr);
  check(clBuildProgram(program, 0, nullptr, options, nullptr, nullptr), "clBuildProgram");
  return program;
}

inline cl_kernel make_kernel(cl_program program, const char* name,
                             std::initializer_list<cl_mem> buffers) {
  cl_kernel kernel = create(name, clCreateKernel, program, name);
  cl_uint index = 0;
  for (const cl_mem& buffer : buffers)
    check(clSetKernelArg(kernel, index++, sizeof(cl_mem), &buffer), name);
  return kernel;
}
