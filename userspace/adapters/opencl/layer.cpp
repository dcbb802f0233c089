// The OpenCL adapter: a layer that the ICD loader puts between a program and its runtime.
#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>

#include "adapters/common/check_in.h"
#include "adapters/opencl/queues.h"
#include "adapters/opencl/wrappers.h"

namespace weave::opencl {
namespace {

constexpr cl_uint kEntries = sizeof(cl_icd_dispatch) / sizeof(void*);

// The table that the loader calls in place of `target`.
cl_icd_dispatch layer{};

// Points an entry of our table at one of its Wrapper's functions, which will call `callee`. An
// entry that is empty in the loader's table stays empty.
#define WRAP(function, callee, ...)                                                              \
  if (target.function != nullptr) {                                                              \
    using Entry =                                                                                \
        Wrapper<offsetof(cl_icd_dispatch, function) / sizeof(void*), decltype(target.function)>; \
    Entry::name = #function;                                                                     \
    Entry::next = (callee);                                                                      \
    layer.function = Entry::__VA_ARGS__;                                                         \
  }
// Times the call.
#define TRACE(function) WRAP(function, target.function, traced)
// Times the call, and runs a function of ours in place of the runtime's.
#define REPLACE(function, replacement) WRAP(function, replacement, traced)
// Times the call, and follows its command. wrappers.h has the types of command.
#define ENQUEUE(function, ...) WRAP(function, target.function, enqueue<__VA_ARGS__>)

void wrap_replaced_calls() {
  REPLACE(clCreateCommandQueue, create_command_queue);
  REPLACE(clCreateCommandQueueWithProperties, create_command_queue_with_properties);
  REPLACE(clGetCommandQueueInfo, get_command_queue_info);
  REPLACE(clGetEventProfilingInfo, get_event_profiling_info);
  REPLACE(clRetainCommandQueue, retain_command_queue);
  REPLACE(clReleaseCommandQueue, release_command_queue);
  REPLACE(clFinish, finish);
  REPLACE(clReleaseKernel, release_kernel);
}

void wrap_enqueue_calls() {
  ENQUEUE(clEnqueueNDRangeKernel, NDRange);
  ENQUEUE(clEnqueueTask, Task);
  ENQUEUE(clEnqueueNativeKernel, NativeKernel);
  ENQUEUE(clEnqueueReadBuffer, Copy<WEAVE_COPY_TO_HOST, 4>);
  ENQUEUE(clEnqueueReadBufferRect, Copy<WEAVE_COPY_TO_HOST, 5>);
  ENQUEUE(clEnqueueReadImage, Copy<WEAVE_COPY_TO_HOST, 4, 1>);
  ENQUEUE(clEnqueueWriteBuffer, Copy<WEAVE_COPY_TO_DEVICE, 4>);
  ENQUEUE(clEnqueueWriteBufferRect, Copy<WEAVE_COPY_TO_DEVICE, 5>);
  ENQUEUE(clEnqueueWriteImage, Copy<WEAVE_COPY_TO_DEVICE, 4, 1>);
  ENQUEUE(clEnqueueCopyBuffer, Copy<WEAVE_COPY_ON_DEVICE, 5>);
  ENQUEUE(clEnqueueCopyBufferRect, Copy<WEAVE_COPY_ON_DEVICE, 5>);
  ENQUEUE(clEnqueueCopyImage, Copy<WEAVE_COPY_ON_DEVICE, 5, 1>);
  ENQUEUE(clEnqueueCopyImageToBuffer, Copy<WEAVE_COPY_ON_DEVICE, 4, 1>);
  ENQUEUE(clEnqueueCopyBufferToImage, Copy<WEAVE_COPY_ON_DEVICE, 5, 2>);
  ENQUEUE(clEnqueueSVMMemcpy, Copy<WEAVE_COPY_ON_DEVICE, 4>);
  ENQUEUE(clEnqueueFillBuffer, Copy<WEAVE_COPY_FILL, 5>);
  ENQUEUE(clEnqueueFillImage, Copy<WEAVE_COPY_FILL, 4, 1>);
  ENQUEUE(clEnqueueSVMMemFill, Copy<WEAVE_COPY_FILL, 4>);
  ENQUEUE(clEnqueueMapBuffer, Copy<WEAVE_COPY_OTHER>);
  ENQUEUE(clEnqueueMapImage, Copy<WEAVE_COPY_OTHER>);
  ENQUEUE(clEnqueueUnmapMemObject, Copy<WEAVE_COPY_OTHER>);
  ENQUEUE(clEnqueueMigrateMemObjects, Copy<WEAVE_COPY_OTHER>);
  ENQUEUE(clEnqueueSVMMap, Copy<WEAVE_COPY_OTHER>);
  ENQUEUE(clEnqueueSVMUnmap, Copy<WEAVE_COPY_OTHER>);
  ENQUEUE(clEnqueueSVMMigrateMem, Copy<WEAVE_COPY_OTHER>);
}

void wrap_other_calls() {
  TRACE(clGetPlatformIDs);
  TRACE(clGetPlatformInfo);
  TRACE(clGetDeviceIDs);
  TRACE(clGetDeviceInfo);
  TRACE(clCreateContext);
  TRACE(clCreateContextFromType);
  TRACE(clRetainContext);
  TRACE(clReleaseContext);
  TRACE(clGetContextInfo);
  TRACE(clCreateBuffer);
  TRACE(clCreateImage2D);
  TRACE(clCreateImage3D);
  TRACE(clRetainMemObject);
  TRACE(clReleaseMemObject);
  TRACE(clGetSupportedImageFormats);
  TRACE(clGetMemObjectInfo);
  TRACE(clGetImageInfo);
  TRACE(clCreateSampler);
  TRACE(clRetainSampler);
  TRACE(clReleaseSampler);
  TRACE(clGetSamplerInfo);
  TRACE(clCreateProgramWithSource);
  TRACE(clCreateProgramWithBinary);
  TRACE(clRetainProgram);
  TRACE(clReleaseProgram);
  TRACE(clBuildProgram);
  TRACE(clUnloadCompiler);
  TRACE(clGetProgramInfo);
  TRACE(clGetProgramBuildInfo);
  TRACE(clCreateKernel);
  TRACE(clCreateKernelsInProgram);
  TRACE(clRetainKernel);
  TRACE(clSetKernelArg);
  TRACE(clGetKernelInfo);
  TRACE(clGetKernelWorkGroupInfo);
  TRACE(clWaitForEvents);
  TRACE(clGetEventInfo);
  TRACE(clRetainEvent);
  TRACE(clReleaseEvent);
  TRACE(clFlush);
  TRACE(clEnqueueMarker);
  TRACE(clEnqueueWaitForEvents);
  TRACE(clEnqueueBarrier);
  TRACE(clGetExtensionFunctionAddress);
  TRACE(clCreateFromGLBuffer);
  TRACE(clCreateFromGLTexture2D);
  TRACE(clCreateFromGLTexture3D);
  TRACE(clCreateFromGLRenderbuffer);
  TRACE(clGetGLObjectInfo);
  TRACE(clGetGLTextureInfo);
  TRACE(clEnqueueAcquireGLObjects);
  TRACE(clEnqueueReleaseGLObjects);
  TRACE(clGetGLContextInfoKHR);
  TRACE(clSetEventCallback);
  TRACE(clCreateSubBuffer);
  TRACE(clSetMemObjectDestructorCallback);
  TRACE(clCreateUserEvent);
  TRACE(clSetUserEventStatus);
  TRACE(clCreateEventFromGLsyncKHR);
  TRACE(clCreateSubDevices);
  TRACE(clRetainDevice);
  TRACE(clReleaseDevice);
  TRACE(clCreateImage);
  TRACE(clCreateProgramWithBuiltInKernels);
  TRACE(clCompileProgram);
  TRACE(clLinkProgram);
  TRACE(clUnloadPlatformCompiler);
  TRACE(clGetKernelArgInfo);
  TRACE(clEnqueueMarkerWithWaitList);
  TRACE(clEnqueueBarrierWithWaitList);
  TRACE(clGetExtensionFunctionAddressForPlatform);
  TRACE(clCreateFromGLTexture);
  TRACE(clCreatePipe);
  TRACE(clGetPipeInfo);
  TRACE(clSVMAlloc);
  TRACE(clSVMFree);
  TRACE(clEnqueueSVMFree);
  TRACE(clCreateSamplerWithProperties);
  TRACE(clSetKernelArgSVMPointer);
  TRACE(clSetKernelExecInfo);
  TRACE(clGetKernelSubGroupInfoKHR);
  TRACE(clCloneKernel);
  TRACE(clCreateProgramWithIL);
  TRACE(clGetDeviceAndHostTimer);
  TRACE(clGetHostTimer);
  TRACE(clGetKernelSubGroupInfo);
  TRACE(clSetDefaultDeviceCommandQueue);
  TRACE(clSetProgramReleaseCallback);
  TRACE(clSetProgramSpecializationConstant);
  TRACE(clCreateBufferWithProperties);
  TRACE(clCreateImageWithProperties);
  TRACE(clSetContextDestructorCallback);
}

}  // namespace
}  // namespace weave::opencl

extern "C" {

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void* param_value,
                      size_t* param_value_size_ret) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (param_value != nullptr && param_value_size < sizeof version) return CL_INVALID_VALUE;
  if (param_value != nullptr) memcpy(param_value, &version, sizeof version);
  if (param_value_size_ret != nullptr) *param_value_size_ret = sizeof version;
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch,
                   cl_uint* num_entries_ret, const cl_icd_dispatch** layer_dispatch) {
  using namespace weave::opencl;
  if (target_dispatch == nullptr || num_entries_ret == nullptr || layer_dispatch == nullptr) {
    return CL_INVALID_VALUE;
  }
  // OPENCL_LAYERS may list us twice. The second time, `target` would become our own table, and each
  // wrapper would call itself.
  static std::atomic<bool> loaded{false};
  if (loaded.exchange(true)) return CL_INVALID_OPERATION;

  *num_entries_ret = std::min(num_entries, kEntries);
  memcpy(&target, target_dispatch, *num_entries_ret * sizeof(void*));
  layer = target;
  wrap_replaced_calls();
  wrap_enqueue_calls();
  wrap_other_calls();
  *layer_dispatch = &layer;

  start_following_commands();
  guard_queues_across_fork();
  weave::adapters::check_in();
  return CL_SUCCESS;
}
}
