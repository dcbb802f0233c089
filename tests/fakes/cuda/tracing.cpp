// The stand-in for CUPTI's callbacks. It is built on the headers of both CUDA 12 and CUDA 13.
//
// If $FAKE_STATISTICS is set, it prints at exit which release it is and how many callbacks it made.
#include <cupti.h>

#include <array>
#include <atomic>
#include <string>
#include <unordered_map>

#include "../runtime.h"
#include "activity.h"

using namespace fake;

namespace {

struct Function {
  CUpti_CallbackDomain domain;
  CUpti_CallbackId id;
  std::string plain_name;
};

#define RUNTIME(name) \
  { #name, function(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name, #name) }
#define DRIVER(name) \
  { #name, function(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, #name) }
Function function(CUpti_CallbackDomain domain, CUpti_CallbackId id, const std::string& name) {
  return {domain, id,
          domain == CUPTI_CB_DOMAIN_RUNTIME_API ? name.substr(0, name.rfind("_v")) : name};
}
const auto& kFunctions = *new std::unordered_map<std::string_view, Function>{
    RUNTIME(cudaSetDevice_v3020),
    RUNTIME(cudaGetDevice_v3020),
    RUNTIME(cudaGetLastError_v3020),
    RUNTIME(cudaEventQuery_v3020),
    RUNTIME(cudaStreamIsCapturing_v10000),
    RUNTIME(cudaLaunchKernel_v7000),
    RUNTIME(cudaLaunchHostFunc_v10000),
    RUNTIME(cudaMalloc_v3020),
    RUNTIME(cudaMallocHost_v3020),
    RUNTIME(cudaFree_v3020),
    RUNTIME(cudaMemcpy_v3020),
    RUNTIME(cudaMemcpyAsync_v3020),
    RUNTIME(cudaStreamCreate_v3020),
    RUNTIME(cudaEventCreate_v3020),
    RUNTIME(cudaEventRecord_v3020),
    RUNTIME(cudaIpcOpenEventHandle_v4010),
    RUNTIME(cudaStreamWaitEvent_v3020),
    RUNTIME(cudaEventSynchronize_v3020),
    RUNTIME(cudaStreamSynchronize_v3020),
    RUNTIME(cudaDeviceSynchronize_v3020),
    RUNTIME(cudaStreamBeginCapture_v10000),
    RUNTIME(cudaStreamEndCapture_v10000),
    RUNTIME(cudaGraphInstantiateWithFlags_v11040),
    RUNTIME(cudaGraphLaunch_v10000),
    DRIVER(cuDevicePrimaryCtxRetain),
    DRIVER(cuCtxSetCurrent),
    DRIVER(cuCtxGetCurrent),
    DRIVER(cuModuleLoadData),
    DRIVER(cuLaunchKernel),
    DRIVER(cuMemcpyHtoDAsync_v2),
    DRIVER(cuMemAlloc_v2),
    DRIVER(cuMemAllocHost_v2),
    DRIVER(cuMemFree_v2),
    DRIVER(cuEventRecord),
    DRIVER(cuStreamWaitEvent),
    DRIVER(cuLaunchHostFunc),
    DRIVER(cuEventSynchronize),
    DRIVER(cuStreamSynchronize),
    DRIVER(cuCtxSynchronize),
    DRIVER(cuStreamBeginCapture_v2),
    DRIVER(cuStreamEndCapture),
    DRIVER(cuGraphInstantiateWithFlags),
    DRIVER(cuGraphLaunch)};

class Callbacks final : public Tool {
 public:
  void on_start() override { describe_devices(); }

  void on_call(Call& call, bool has_returned) override {
    const Function& called = kFunctions.at(call.name);
    CUpti_CallbackData data{};
    data.callbackSite = has_returned ? CUPTI_API_EXIT : CUPTI_API_ENTER;
    data.functionName = called.plain_name.c_str();
    data.functionParams = call.arguments;
    data.functionReturnValue = &call.result;
    data.symbolName = call.kernel;
    data.context = call.context;
    data.correlationData = &call.word_for_subscriber;
    data.correlationId = call.correlation;
    notify(called.domain, called.id, &data);
  }

  void on_context(CUcontext context) override {
    CUpti_ResourceData data{};
    data.context = context;
    notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &data);
  }

  void on_work(const Work& work, const CUstream_st& stream) override { add_work(work, stream); }
  void on_memory(uint64_t address, uint64_t bytes, bool is_pinned, bool is_freed, uint32_t device,
                 uint32_t correlation) override {
    add_memory(address, bytes, is_pinned, is_freed, device, correlation);
  }

  CUpti_CallbackFunc subscriber = nullptr;
  void* subscribers_data = nullptr;
  std::array<std::array<std::atomic<bool>, 1024>, CUPTI_CB_DOMAIN_SIZE> enabled{};
  std::atomic<uint64_t> count = 0;

 private:
  void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
    if (!enabled[domain][id]) return;
    ++count;
    subscriber(subscribers_data, domain, id, data);
  }
};
Callbacks& callbacks = *new Callbacks;

__attribute__((destructor)) void print_statistics() {
  if (getenv("FAKE_STATISTICS") == nullptr || callbacks.subscriber == nullptr) return;
  printf("cupti %d\ncallbacks %lu\n", CUDA_VERSION / 1000, callbacks.count.load());
}

}  // namespace

CUptiResult cuptiGetResultString(CUptiResult /*result*/, const char** text) {
  *text = "an error";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* data) {
  // The real one opens the driver's device, which a forked child could then not use.
  require(has_driver_started() || getenv("CUDA_INJECTION64_PATH") == nullptr,
          "CUPTI is not started before CUDA is");
  if (has_fault("busy") || callbacks.subscriber != nullptr)
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  require(tool == nullptr, "a process uses only one copy of CUPTI");
  tool = &callbacks;
  callbacks.subscriber = callback;
  callbacks.subscribers_data = data;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&callbacks);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  require(handle == reinterpret_cast<CUpti_SubscriberHandle>(&callbacks),
          "only a subscriber enables a callback");
  callbacks.enabled.at(domain).at(id) = enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  for (const auto& [versioned_name, known] : kFunctions) {
    if (known.domain != domain || known.id != id) continue;
    *name = versioned_name.data();
    return CUPTI_SUCCESS;
  }
  return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* id) {
  if (context == nullptr) return CUPTI_ERROR_INVALID_CONTEXT;
  *id = context->device;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t /*per_thread*/,
                               uint32_t* id) {
  if (stream == nullptr && context == nullptr) return CUPTI_ERROR_INVALID_STREAM;
  *id = (stream != nullptr ? stream : default_stream_of(context))->id;
  return CUPTI_SUCCESS;
}
