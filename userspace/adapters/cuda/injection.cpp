// The CUDA adapter: the driver loads it from CUDA_INJECTION64_PATH, and NVTX from
// NVTX_INJECTION64_PATH.
#include <dlfcn.h>
#include <unistd.h>

#include <memory>
#include <stdexcept>

#include "adapters/common/check_in.h"
#include "adapters/common/give_up.h"
#include "adapters/common/span.h"
#include "adapters/cuda/activity.h"
#include "adapters/cuda/nvtx.h"

namespace weave::cuda {
namespace {

// A forked child inherits the subscription, and its ranges are not recorded.
pid_t subscriber_pid = 0;

// How many API calls this thread is inside. A call of the runtime makes calls of the driver, which
// share its correlation id, so only the outermost call needs a stack.
thread_local unsigned call_depth = 0;

void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call) {
  // CUPTI keeps this word for us from the beginning of a call to its end.
  uint64_t& span_address = *call.correlationData;
  if (call.callbackSite == CUPTI_API_EXIT) {
    // The adapter is loaded in the middle of a call, so it sees that call's end and no beginning.
    if (call_depth == 0) return;
    --call_depth;
    if (const std::unique_ptr<adapters::Span> span{reinterpret_cast<adapters::Span*>(span_address)})
      span->emit(WEAVE_STREAM_API);
    return;
  }
  const bool is_outermost = call_depth++ == 0;
  span_address = 0;
  if (!listening(WEAVE_STREAM_API)) return;
  const weave_runtime runtime =
      domain == CUPTI_CB_DOMAIN_RUNTIME_API ? WEAVE_RUNTIME_CUDA : WEAVE_RUNTIME_CUDA_DRIVER;
  const bool needs_stack = is_outermost && adapters::submits_device_work(call.functionName);
  if (needs_stack) expect_work_of(call.correlationId);
  span_address = reinterpret_cast<uintptr_t>(new adapters::Span(
      runtime, id, call.functionName, call.correlationId, needs_stack ? WEAVE_API_STACK : 0));
}

void CUPTIAPI on_callback(void* /*data*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* details) {
  if (domain == CUPTI_CB_DOMAIN_NVTX) {
    if (getpid() == subscriber_pid) on_nvtx(id, *static_cast<const CUpti_NvtxData*>(details));
  } else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    on_call(domain, id, *static_cast<const CUpti_CallbackData*>(details));
  }
}

// A program may use NVTX before or after CUDA, so both entry points call this and the first one
// subscribes. Returns null if CUPTI refuses.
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

void start_tracing() {
  CUpti_SubscriberHandle subscriber = subscribe();
  if (subscriber == nullptr) return;
  try {
    start_activity();
    for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API})
      check(cuptiEnableDomain(1, subscriber, domain), "tracing calls");
  } catch (const std::runtime_error& error) {
    adapters::give_up("CUDA", error.what());
  }
}

}  // namespace
}  // namespace weave::cuda

// This reports success even if tracing could not start, as CUDA would otherwise fail to start too.
extern "C" int InitializeInjection() {
  static const int success = [] {
    weave::cuda::start_tracing();
    return 1;
  }();
  return success;
}

// CUPTI exports a function of the same name, which turns NVTX's calls into callbacks. We subscribe
// to those, and then forward to it.
extern "C" int InitializeInjectionNvtx2(void* get_table) {
  Dl_info cupti{};
  if (weave::cuda::subscribe() == nullptr ||
      dladdr(reinterpret_cast<void*>(cuptiSubscribe), &cupti) == 0)
    return 0;
  void* initialize =
      dlsym(dlopen(cupti.dli_fname, RTLD_NOW | RTLD_NOLOAD), "InitializeInjectionNvtx2");
  return initialize != nullptr ? reinterpret_cast<int (*)(void*)>(initialize)(get_table) : 0;
}
