// The CUDA adapter: the driver loads it from CUDA_INJECTION64_PATH, and NVTX from
// NVTX_INJECTION64_PATH.
#include <dlfcn.h>
#include <unistd.h>

#include <memory>
#include <stdexcept>

#include "adapters/common/check_in.h"
#include "adapters/common/span.h"
#include "adapters/common/ticker.h"
#include "adapters/cuda/activity.h"

namespace weave::cuda {
namespace {

pid_t subscriber_pid = 0;

// A runtime call makes driver calls, under its own correlation id.
thread_local unsigned depth = 0;

void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call) {
  uint64_t& own = *call.correlationData;
  if (call.callbackSite == CUPTI_API_EXIT) {
    // Of the call inside which we were loaded, we see only the end.
    if (depth == 0) return;
    --depth;
    if (const std::unique_ptr<adapters::Span> span{reinterpret_cast<adapters::Span*>(own)})
      span->emit(WEAVE_STREAM_API);
    return;
  }
  const bool is_outermost = depth++ == 0;
  own = 0;
  if (!listening(WEAVE_STREAM_API)) return;
  own = reinterpret_cast<uintptr_t>(new adapters::Span(
      domain == CUPTI_CB_DOMAIN_RUNTIME_API ? WEAVE_RUNTIME_CUDA : WEAVE_RUNTIME_CUDA_DRIVER, id,
      call.functionName, call.correlationId,
      is_outermost && adapters::gives_work(call.functionName) ? WEAVE_API_STACK : 0));
}

void CUPTIAPI on_callback(void* /*data*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* details) {
  if (domain == CUPTI_CB_DOMAIN_NVTX) {
    if (getpid() == subscriber_pid) on_nvtx(id, *static_cast<const CUpti_NvtxData*>(details));
  } else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    on_call(domain, id, *static_cast<const CUpti_CallbackData*>(details));
  }
}

// NVTX may be used before CUDA is.
CUpti_SubscriberHandle subscribe() {
  static auto* const subscriber = [] {
    subscriber_pid = getpid();
    adapters::check_in();
    CUpti_SubscriberHandle handle = nullptr;
    try {
      check(cuptiSubscribe(&handle, on_callback, nullptr), "subscribing");
      check(cuptiEnableDomain(1, handle, CUPTI_CB_DOMAIN_NVTX), "tracing NVTX");
    } catch (const std::runtime_error& error) {
      adapters::give_up("CUDA", error.what());
    }
    return handle;
  }();
  return subscriber;
}

}  // namespace
}  // namespace weave::cuda

// Always 1, as CUDA would otherwise fail to start.
extern "C" int InitializeInjection() {
  using namespace weave::cuda;
  static const int once = [] {
    CUpti_SubscriberHandle subscriber = subscribe();
    if (subscriber == nullptr) return 1;
    try {
      start_activity();
      for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API})
        check(cuptiEnableDomain(1, subscriber, domain), "tracing calls");
    } catch (const std::runtime_error& error) {
      weave::adapters::give_up("CUDA", error.what());
    }
    return 1;
  }();
  return once;
}

// CUPTI has the function of this name that does the work.
extern "C" int InitializeInjectionNvtx2(void* get_table) {
  Dl_info cupti{};
  if (weave::cuda::subscribe() == nullptr ||
      dladdr(reinterpret_cast<void*>(cuptiSubscribe), &cupti) == 0)
    return 0;
  void* theirs = dlsym(dlopen(cupti.dli_fname, RTLD_NOW | RTLD_NOLOAD), "InitializeInjectionNvtx2");
  return theirs != nullptr ? reinterpret_cast<int (*)(void*)>(theirs)(get_table) : 0;
}
