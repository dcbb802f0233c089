#include "adapters/rocm/calls.h"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "adapters/common/environment.h"
#include "adapters/common/span.h"
#include "adapters/rocm/callbacks.h"
#include "adapters/rocm/process.h"

namespace weave::rocm {
namespace {

using HipPayload = rocprofiler_callback_tracing_hip_api_data_t;
constexpr auto kHip = ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API;

bool has_any(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
}

// The reports need the stacks of these calls, to say which code launched a kernel.
bool gives_work(std::string_view name) { return has_any(name, {"Launch", "Memcpy", "Memset"}); }

// These calls give a GPU work, wait for it, or can take long. They are told by their names, so that
// those of a later HIP are found too.
bool matters(std::string_view name) {
  if (has_any(name, {"Graph"}))
    return has_any(name,
                   {"Launch", "Instantiate", "Upload", "ExecUpdate", "ExecDestroy", "Capture"});
  if (has_any(name, {"Allocation", "MapArray"})) return false;  // These only ask about memory.
  return gives_work(name) || has_any(name, {"Prefetch", "Synchronize", "Wait", "AddCallback"}) ||
         has_any(name, {"Malloc", "Alloc", "Free", "HostRegister", "HostUnregister", "MemCreate",
                        "MemRelease", "MemMap", "MemUnmap", "MemSetAccess"}) ||
         has_any(name, {"hipInit", "Load", "Unload", "StreamCreate", "StreamDestroy"}) ||
         has_any(name, {"BeginCapture", "EndCapture"});
}

// These calls get no record, but later records depend on them.
bool is_followed(std::string_view name) {
  return name == "hipSetDevice" || has_any(name, {"hipEventRecord", "hipEventDestroy"});
}

const char* name_of(rocprofiler_callback_tracing_kind_t kind,
                    rocprofiler_tracing_operation_t operation) {
  const char* name = nullptr;
  sdk().query_callback_tracing_kind_operation_name(kind, operation, &name, nullptr);
  return name != nullptr ? name : "";
}

struct HipFunction {
  const char* name = "";
  bool is_recorded = false;
  uint32_t flags = 0;
};
// The index is the SDK's number for the function.
std::vector<HipFunction>& hip_functions = *new std::vector<HipFunction>;
bool records_all_calls = false;

thread_local HipCall* outermost_call = nullptr;
thread_local int current_device = 0;

struct OpenCall {
  HipCall call;
  std::optional<adapters::Span> span = {};
};

// AMD's tracepoints carry the kind of a buffer record, and we have the kind of a callback. It needs
// no conversion, because the SDK gives the first six kinds of both the same numbers.
adapters::Span begin_span(const TracingRecord& record, const char* name, uint32_t flags) {
  return {record.kind, static_cast<uint32_t>(record.operation), name,
          record.correlation_id.internal, flags};
}

OpenCall* enter_hip_call(const TracingRecord& record) {
  Process& process = Process::current();
  process.follow_listeners();
  auto open = std::make_unique<OpenCall>(
      OpenCall{.call = {.correlation = record.correlation_id.internal,
                        .device = current_device,
                        .arguments = read_arguments(record.operation,
                                                    payload_of<HipPayload>(record).args)}});
  if (open->call.arguments.action == HipArguments::kFree)
    process.allocations.remove(open->call.arguments, open->call.correlation);

  const bool is_nested = outermost_call != nullptr;
  const HipFunction& function = hip_functions.at(static_cast<size_t>(record.operation));
  if (function.is_recorded && (!is_nested || records_all_calls) &&
      listening(WEAVE_STREAM_AMD_HIP_API))
    open->span = begin_span(record, function.name, function.flags);
  if (!is_nested) outermost_call = &open->call;
  return open.release();
}

void note_success(const HipCall& call) {
  Process& process = Process::current();
  switch (call.arguments.action) {
    case HipArguments::kNone:
    case HipArguments::kFree:
      break;
    case HipArguments::kSetDevice:
      current_device = call.arguments.device;
      break;
    case HipArguments::kAllocate:
      process.allocations.add(call.arguments, call.correlation, call.device);
      break;
    default:
      if (const auto wait = process.streams.apply(call.arguments, call.correlation, call.device))
        process.sender.add(*wait);
  }
}

// A call's kernels are listed as unfinished while it runs, but its stack is known only at its end.
void note_stack(const HipCall& call, uint32_t stack_id) {
  if (call.first_dispatch == 0) return;
  const adapters::UnfinishedLaunches& launches = Process::current().sender.unfinished_launches();
  for (uint64_t number = call.first_dispatch; number <= call.last_dispatch; ++number)
    launches.set_stack({number, call.correlation}, stack_id);
}

void on_hip_call(const TracingRecord& record, void*& state) {
  // The state is cleared first, so that it is null at the exit even if the entry throws.
  void* const from_entry = std::exchange(state, nullptr);
  if (record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER) {
    state = enter_hip_call(record);
    return;
  }
  const std::unique_ptr<OpenCall> open(static_cast<OpenCall*>(from_entry));
  if (!open) return;
  if (outermost_call == &open->call) outermost_call = nullptr;
  if (open->span) {
    open->span->emit(WEAVE_STREAM_AMD_HIP_API);
    note_stack(open->call, open->span->end().flags >> WEAVE_API_STACK_ID_SHIFT);
  }
  // Every function for which there is something to note returns a hipError_t.
  if (open->call.arguments.action != HipArguments::kNone &&
      payload_of<HipPayload>(record).retval.hipError_t_retval == hipSuccess)
    note_success(open->call);
}

// This takes HSA's calls, and those that the compiler writes around a launch.
void on_other_call(const TracingRecord& record, void*& state) {
  const weave_stream stream = record.kind == ROCPROFILER_CALLBACK_TRACING_HIP_COMPILER_API
                                  ? WEAVE_STREAM_AMD_HIP_API
                                  : WEAVE_STREAM_AMD_HSA_API;
  void* const from_entry = std::exchange(state, nullptr);
  if (record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER) {
    if (listening(stream))
      state = new adapters::Span(begin_span(record, name_of(record.kind, record.operation), 0));
  } else if (const std::unique_ptr<adapters::Span> span{static_cast<adapters::Span*>(from_entry)}) {
    span->emit(stream);
  }
}

std::vector<rocprofiler_tracing_operation_t> all_hip_operations() {
  std::vector<rocprofiler_tracing_operation_t> operations;
  const auto collect = [](rocprofiler_callback_tracing_kind_t /*kind*/,
                          rocprofiler_tracing_operation_t operation, void* out) {
    static_cast<decltype(operations)*>(out)->push_back(operation);
    return 0;
  };
  check(sdk().iterate_callback_tracing_kind_operations(kHip, collect, &operations),
        "listing HIP's functions");
  return operations;
}

}  // namespace

HipCall* current_hip_call() { return outermost_call; }

// The SDK wraps only the functions that we name, so the others cost nothing.
void trace_calls(rocprofiler_context_id_t context) {
  records_all_calls = adapters::traces_all_calls();
  std::vector<rocprofiler_tracing_operation_t> wanted;
  for (const rocprofiler_tracing_operation_t operation : all_hip_operations()) {
    const char* name = name_of(kHip, operation);
    const bool is_recorded = records_all_calls || matters(name);
    if (!is_recorded && !is_followed(name)) continue;
    const auto index = static_cast<size_t>(operation);
    hip_functions.resize(std::max(hip_functions.size(), index + 1));
    hip_functions[index] = {
        .name = name, .is_recorded = is_recorded, .flags = gives_work(name) ? WEAVE_API_STACK : 0U};
    wanted.push_back(operation);
  }
  subscribe<on_hip_call>(context, kHip, wanted);

  if (getenv(adapters::kHsaVariable) == nullptr) return;
  for (const auto kind :
       {ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API, ROCPROFILER_CALLBACK_TRACING_HSA_AMD_EXT_API,
        ROCPROFILER_CALLBACK_TRACING_HSA_IMAGE_EXT_API,
        ROCPROFILER_CALLBACK_TRACING_HSA_FINALIZE_EXT_API,
        ROCPROFILER_CALLBACK_TRACING_HIP_COMPILER_API}) {
    subscribe<on_other_call>(context, kind);
  }
}

}  // namespace weave::rocm
