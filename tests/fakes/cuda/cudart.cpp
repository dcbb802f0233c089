// The stand-in for CUDA's runtime. Like the real one, it starts the driver inside its first call,
// and makes calls of the driver inside most of its own. A kernel's address is its name.
#include <cuda_runtime_api.h>

#include <array>

#include "tool.h"

namespace {

thread_local int current_device = 0;

int make_context_current() {
  CUcontext context = nullptr;
  if (const CUresult status = cuInit(0)) return status;
  cuCtxGetCurrent(&context);
  if (context != nullptr && static_cast<int>(context->device) == current_device) return 0;
  cuDevicePrimaryCtxRetain(&context, current_device);
  return cuCtxSetCurrent(context);
}

// Each of these arguments takes one word, as in CUPTI's struct for the function.
template <class... Arguments>
cudaError_t call(std::string_view name, const auto& body, Arguments*... arguments) {
  const std::array<const void*, sizeof...(Arguments) + 1> words = {arguments...};
  return static_cast<cudaError_t>(
      fake::traced({.is_runtime = true, .name = name, .arguments = words.data()}, [&] {
        const int status = make_context_current();
        return status != 0 ? status : static_cast<int>(body());
      }));
}

int succeed() { return 0; }

}  // namespace

cudaError_t cudaSetDevice(int device) {
  current_device = device;
  return call("cudaSetDevice_v3020", succeed);
}
cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return call("cudaGetDevice_v3020", succeed);
}
cudaError_t cudaGetLastError() { return call("cudaGetLastError_v3020", succeed); }
cudaError_t cudaEventQuery(cudaEvent_t /*event*/) { return call("cudaEventQuery_v3020", succeed); }
cudaError_t cudaStreamIsCapturing(cudaStream_t /*stream*/, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatusNone;
  return call("cudaStreamIsCapturing_v10000", succeed);
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t /*shared*/, cudaStream_t stream) {
  const fake::Call launch = {.is_runtime = true,
                             .name = "cudaLaunchKernel_v7000",
                             .arguments = nullptr,
                             .kernel = static_cast<const char*>(kernel)};
  return static_cast<cudaError_t>(fake::traced(launch, [&]() -> int {
    if (const int status = make_context_current()) return status;
    return cuLaunchKernel(static_cast<CUfunction>(const_cast<void*>(kernel)), grid.x, 1, 1, block.x,
                          1, 1, 0, stream, arguments, nullptr);
  }));
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return call(
      "cudaLaunchHostFunc_v10000", [&] { return cuLaunchHostFunc(stream, function, data); },
      stream);
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return call("cudaMalloc_v3020",
              [&] { return cuMemAlloc(reinterpret_cast<CUdeviceptr*>(memory), bytes); });
}
cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  return call("cudaMallocHost_v3020", [&] { return cuMemAllocHost(memory, bytes); });
}
cudaError_t cudaFree(void* memory) {
  return call("cudaFree_v3020", [&] { return cuMemFree(reinterpret_cast<uintptr_t>(memory)); });
}
cudaError_t cudaMemcpy(void* /*to*/, const void* from, size_t bytes, cudaMemcpyKind /*kind*/) {
  return call("cudaMemcpy_v3020", [&] {
    cuMemcpyHtoDAsync(0, from, bytes, nullptr);
    return cuStreamSynchronize(nullptr);
  });
}
cudaError_t cudaMemcpyAsync(void* /*to*/, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return call("cudaMemcpyAsync_v3020", [&] { return cuMemcpyHtoDAsync(0, from, bytes, stream); });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return call("cudaStreamCreate_v3020", [&] { return cuStreamCreate(stream, 0); });
}
cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return call("cudaEventCreate_v3020", [&] { return cuEventCreate(event, 0); });
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call(
      "cudaEventRecord_v3020", [&] { return cuEventRecord(event, stream); }, event, stream);
}
// Such an event happens after as many ns as its handle says.
cudaError_t cudaIpcOpenEventHandle(cudaEvent_t* event, cudaIpcEventHandle_t handle) {
  const auto body = [&] {
    CUstream elsewhere = nullptr;
    cuStreamCreate(&elsewhere, 0);
    cuLaunchHostFunc(elsewhere, nullptr, handle.reserved);
    cuEventCreate(event, 0);
    return cuEventRecord(*event, elsewhere);
  };
  return call("cudaIpcOpenEventHandle_v4010", body, event);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return call(
      "cudaStreamWaitEvent_v3020", [&] { return cuStreamWaitEvent(stream, event, flags); }, stream,
      event);
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call(
      "cudaEventSynchronize_v3020", [&] { return cuEventSynchronize(event); }, event);
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call(
      "cudaStreamSynchronize_v3020", [&] { return cuStreamSynchronize(stream); }, stream);
}
cudaError_t cudaDeviceSynchronize() {
  return call("cudaDeviceSynchronize_v3020", cuCtxSynchronize);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return call("cudaStreamBeginCapture_v10000",
              [&] { return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL); });
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return call("cudaStreamEndCapture_v10000", [&] { return cuStreamEndCapture(stream, graph); });
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* made, cudaGraph_t graph,
                                          unsigned long long flags) {
  return call("cudaGraphInstantiateWithFlags_v11040",
              [&] { return cuGraphInstantiateWithFlags(made, graph, flags); });
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  return call("cudaGraphLaunch_v10000", [&] { return cuGraphLaunch(graph, stream); });
}
