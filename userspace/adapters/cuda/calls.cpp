#include "adapters/cuda/calls.h"

#include <array>
#include <optional>

#include "adapters/common/environment.h"
#include "adapters/common/span.h"

namespace weave::cuda {
namespace {

// CUPTI cannot say how many callbacks a domain has. CUDA 13.2's larger domain has under 900.
constexpr CUpti_CallbackId kMaxCallbackIds = 2048;

struct OpenCall {
  uint32_t correlation = 0;
  CUpti_CallbackDomain domain = CUPTI_CB_DOMAIN_INVALID;
  CUpti_CallbackId id = 0;
  std::optional<adapters::Span> span = {};
};

// The calls that this thread is inside, outermost first. They nest when a launch loads its module.
struct OpenCalls {
  std::array<OpenCall, 4> calls;
  size_t depth = 0;
};
thread_local OpenCalls open_calls;

bool has_succeeded(const CUpti_CallbackData& call) {
  // Both cudaError_t and CUresult are ints, and 0 for success.
  return call.functionReturnValue == nullptr ||
         *static_cast<const int*>(call.functionReturnValue) == 0;
}

}  // namespace

Calls::Calls(const TracingApi& cupti, adapters::Sender& sender, Launches& launches,
             StuckWork& stuck_work)
    : cupti_(cupti),
      launches_(launches),
      stuck_work_(stuck_work),
      waits_(cupti, sender),
      traces_all_(adapters::traces_all_calls()),
      runtime_functions_(list_functions(CUPTI_CB_DOMAIN_RUNTIME_API)),
      driver_functions_(list_functions(CUPTI_CB_DOMAIN_DRIVER_API)) {}

std::vector<Calls::Function> Calls::list_functions(CUpti_CallbackDomain domain) const {
  std::vector<Function> functions(kMaxCallbackIds);
  for (CUpti_CallbackId id = 1; id < kMaxCallbackIds; ++id) {
    const char* name = nullptr;
    if (cupti_.cuptiGetCallbackName(domain, id, &name) != CUPTI_SUCCESS || name == nullptr)
      continue;
    functions[id] = {.exists = true,
                     .kind = kind_of_call(name),
                     .per_thread_stream = uses_per_thread_stream(name)};
  }
  return functions;
}

void Calls::set_enabled(CUpti_SubscriberHandle subscriber, bool enabled) {
  for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API}) {
    const auto& functions =
        domain == CUPTI_CB_DOMAIN_RUNTIME_API ? runtime_functions_ : driver_functions_;
    for (CUpti_CallbackId id = 1; id < kMaxCallbackIds; ++id) {
      const CallKind kind = functions[id].kind;
      if (!functions[id].exists || (kind == CallKind::kTrivial && !traces_all_)) continue;
      // A recorder may attach in the middle of a capture, so captures are always followed.
      const bool is_capture = kind == CallKind::kBeginCapture || kind == CallKind::kEndCapture;
      const CUptiResult result =
          cupti_.cuptiEnableCallback(enabled || is_capture ? 1 : 0, subscriber, domain, id);
      // CUPTI has names for some functions that it no longer traces.
      if (result != CUPTI_ERROR_INVALID_PARAMETER) cupti_.check(result, "to trace calls");
    }
  }
}

void Calls::on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const CUpti_CallbackData& call) {
  if (id >= kMaxCallbackIds) return;
  const Function& function =
      (domain == CUPTI_CB_DOMAIN_RUNTIME_API ? runtime_functions_ : driver_functions_)[id];
  if (call.callbackSite == CUPTI_API_ENTER) {
    on_entry(domain, id, function.kind, call);
  } else {
    on_return(domain, id, function, call);
  }
}

void Calls::on_entry(CUpti_CallbackDomain domain, CUpti_CallbackId id, CallKind kind,
                     const CUpti_CallbackData& call) {
  OpenCalls& open = open_calls;
  // The driver's call inside a runtime's call has the same correlation id, and says nothing new.
  if (open.depth > 0 && open.calls[open.depth - 1].correlation == call.correlationId) return;
  // Calls whose return was not seen, because tracing was turned off meanwhile, can fill the list.
  if (open.depth == open.calls.size()) open.depth = 0;
  OpenCall& entered = open.calls[open.depth++];
  entered.correlation = call.correlationId;
  entered.domain = domain;
  entered.id = id;
  entered.span.reset();

  const uint64_t correlation = launches_.widen(call.correlationId);
  const bool is_launch = gives_work(kind);
  if (is_launch && open_captures_.load(std::memory_order_relaxed) == 0)
    launches_.expect(correlation, kind == CallKind::kKernelLaunch);
  if ((is_recorded(kind) || traces_all_) && listening(WEAVE_STREAM_API)) {
    entered.span.emplace(
        domain == CUPTI_CB_DOMAIN_RUNTIME_API ? WEAVE_RUNTIME_CUDA : WEAVE_RUNTIME_CUDA_DRIVER, id,
        call.functionName, correlation, is_launch ? WEAVE_API_STACK : 0);
  }
}

void Calls::on_return(CUpti_CallbackDomain domain, CUpti_CallbackId id, const Function& function,
                      const CUpti_CallbackData& call) {
  OpenCalls& open = open_calls;
  if (open.depth == 0) return;
  // Neither an inner call matches, nor the one in the middle of which the adapter was loaded.
  OpenCall& entered = open.calls[open.depth - 1];
  if (entered.correlation != call.correlationId || entered.domain != domain || entered.id != id)
    return;
  --open.depth;
  if (entered.span) entered.span->emit(WEAVE_STREAM_API);

  const uint64_t correlation = launches_.widen(call.correlationId);
  const bool succeeded = has_succeeded(call);
  if (gives_work(function.kind)) {
    if (!succeeded) {
      launches_.settle(correlation, function.kind == CallKind::kKernelLaunch);
    } else if (entered.span && function.kind != CallKind::kCopyOrFill) {
      stuck_work_.note_launch(call, entered.span->end(), function.kind == CallKind::kGraphLaunch);
    }
  } else if (function.kind == CallKind::kBeginCapture) {
    if (succeeded) ++open_captures_;
  } else if (function.kind == CallKind::kEndCapture) {
    // A capture that has gone wrong ends with an error.
    if (--open_captures_ < 0) open_captures_ = 0;
  } else if (succeeded && open_captures_.load(std::memory_order_relaxed) == 0) {
    if (function.kind == CallKind::kHostWaitsForDevice) stuck_work_.note_synchronized(call);
    waits_.note(function.kind, call, function.per_thread_stream, correlation);
  }
}

}  // namespace weave::cuda
