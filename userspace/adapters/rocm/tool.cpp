// The ROCm adapter: a tool library that rocprofiler-sdk loads from ROCP_TOOL_LIBRARIES.
#include <rocprofiler-sdk/registration.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "adapters/common/check_in.h"
#include "adapters/common/environment.h"
#include "adapters/common/give_up.h"
#include "adapters/common/open_ranges.h"
#include "adapters/common/sender.h"
#include "adapters/common/span.h"
#include "adapters/common/threads.h"
#include "adapters/rocm/in_process_counters.h"
#include "emit/weave.h"

namespace weave::rocm {
namespace {

using namespace std::chrono_literals;

constexpr size_t kBufferBytes = 1 << 20;

// The SDK hands its buffer over only when it is half full, so we also flush it this often, whether
// the GPU is busy or not.
constexpr auto kFlushInterval = 50ms;

// The adapter's state. It is leaked on purpose, because the SDK's threads still call us during
// exit.
struct Tool {
  pid_t pid = getpid();
  adapters::Sender* sender = new adapters::Sender(adapters::kAmdStreams);
  std::vector<Agent> gpus = gpu_agents();
  InProcessCounters counters{gpus};
  rocprofiler_context_id_t context{};
  rocprofiler_buffer_id_t buffer{};
  adapters::Ticker* ticker = nullptr;
  std::atomic<uint64_t> dropped = 0;  // The SDK's count of lost records, when we last saw it.

  // Both maps are keyed by the SDK's id for a kernel. A library may load thousands of kernels that
  // never run, so a name is given to the Sender only at the kernel's first dispatch.
  std::mutex kernels_mutex;
  std::unordered_map<uint64_t, std::string> undispatched_names;
  std::unordered_map<uint64_t, uint64_t> kernel_ids;
};
Tool* tool = nullptr;

// The SDK calls this when an API call begins and when it ends, with the same `call_data`.
//
// AMD's tracepoints carry the kind of a buffer record, and we have the kind of a callback. It needs
// no conversion, because the SDK gives the first six kinds of both the same numbers.
void on_call(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t* call_data,
             void* /*data*/) {
  const bool is_hip = record.kind == ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API ||
                      record.kind == ROCPROFILER_CALLBACK_TRACING_HIP_COMPILER_API;
  const weave_stream stream = is_hip ? WEAVE_STREAM_AMD_HIP_API : WEAVE_STREAM_AMD_HSA_API;
  if (record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT) {
    if (const std::unique_ptr<adapters::Span> span{static_cast<adapters::Span*>(call_data->ptr)})
      span->emit(stream);
    return;
  }
  call_data->ptr = nullptr;
  if (!listening(stream)) return;
  const char* name = nullptr;
  rocprofiler_query_callback_tracing_kind_operation_name(record.kind, record.operation, &name,
                                                         nullptr);
  const bool is_launch = is_hip && adapters::submits_device_work(name);
  if (is_launch) tool->sender->expect_work_of(record.correlation_id.internal);
  call_data->ptr =
      new adapters::Span(record.kind, static_cast<uint32_t>(record.operation), name,
                         record.correlation_id.internal, is_launch ? WEAVE_API_STACK : 0);
}

// Records the marks and ranges of roctx. A range's id is known only when its call returns.
void on_marker(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t* /*call_data*/,
               void* /*data*/) {
  if (record.phase != ROCPROFILER_CALLBACK_PHASE_EXIT || getpid() != tool->pid) return;
  const auto& call =
      *static_cast<const rocprofiler_callback_tracing_marker_api_data_t*>(record.payload);
  switch (record.operation) {
    case ROCPROFILER_MARKER_CORE_API_ID_roctxMarkA:
      return weave_mark(call.args.roctxMarkA.message);
    case ROCPROFILER_MARKER_CORE_API_ID_roctxRangePushA:
      return adapters::push_range(nullptr, call.args.roctxRangePushA.message);
    case ROCPROFILER_MARKER_CORE_API_ID_roctxRangePop:
      return adapters::pop_range(nullptr);
    case ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStartA:
      return adapters::start_range(call.retval.roctx_range_id_t_retval,
                                   call.args.roctxRangeStartA.message);
    case ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStop:
      return adapters::end_range(call.args.roctxRangeStop.id);
    default:
      return;
  }
}

// Learns a kernel's name when it is loaded. The name is kept after an unload, since the kernel's
// dispatches may still be in the buffer.
void on_code_object(rocprofiler_callback_tracing_record_t record,
                    rocprofiler_user_data_t* /*call_data*/, void* /*data*/) {
  if (record.operation != ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER ||
      record.phase != ROCPROFILER_CALLBACK_PHASE_LOAD)
    return;
  const auto& symbol =
      *static_cast<const rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t*>(
          record.payload);
  std::string_view name = symbol.kernel_name != nullptr ? symbol.kernel_name : "";
  // The symbol is that of the kernel's descriptor, which is the kernel's name with a suffix.
  constexpr std::string_view kDescriptorSuffix = ".kd";
  if (name.ends_with(kDescriptorSuffix)) name.remove_suffix(kDescriptorSuffix.size());
  const std::lock_guard lock(tool->kernels_mutex);
  tool->undispatched_names[symbol.kernel_id] = name;
}

// Returns the Sender's id for a kernel, or the SDK's own id if we never learned the kernel's name.
uint64_t kernel_id(uint64_t sdk_id) {
  const std::lock_guard lock(tool->kernels_mutex);
  const auto [entry, is_new] = tool->kernel_ids.try_emplace(sdk_id, sdk_id);
  if (is_new) {
    if (const auto name = tool->undispatched_names.extract(sdk_id))
      entry->second = tool->sender->kernel_id(name.mapped());
  }
  return entry->second;
}

// Fills in the fields that kernels and copies share, and sends the record. The SDK's times are on
// CLOCK_BOOTTIME already.
template <class Record>
void send(Record record, const auto& from, rocprofiler_agent_id_t agent) {
  const auto gpu = std::ranges::find(tool->gpus, agent.handle,
                                     [](const Agent& candidate) { return candidate.id.handle; });
  if (gpu == tool->gpus.end()) return;
  record.correlation_id = from.correlation_id.internal;
  record.start_ts = from.start_timestamp;
  record.end_ts = from.end_timestamp;
  record.agent_id = gpu->record.agent_id;
  tool->counters.note_use(record.agent_id);
  tool->sender->describe(gpu->record);
  tool->sender->add(record);
}

void add_dispatch(const rocprofiler_buffer_tracing_kernel_dispatch_record_t& from) {
  const auto& info = from.dispatch_info;
  weave_dispatch_record record{};
  record.dispatch_id = info.dispatch_id;
  record.kernel_id = kernel_id(info.kernel_id);
  record.queue_id = static_cast<uint32_t>(info.queue_id.handle);
  record.grid_x = info.grid_size.x;
  record.grid_y = info.grid_size.y;
  record.grid_z = info.grid_size.z;
  record.workgroup_x = info.workgroup_size.x;
  record.workgroup_y = info.workgroup_size.y;
  record.workgroup_z = info.workgroup_size.z;
  send(record, from, info.agent_id);
}

weave_copy_kind copy_kind(const rocprofiler_buffer_tracing_memory_copy_record_t& copy) {
  switch (copy.operation) {
    case ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE:
      return WEAVE_COPY_TO_DEVICE;
    case ROCPROFILER_MEMORY_COPY_DEVICE_TO_HOST:
      return WEAVE_COPY_TO_HOST;
    case ROCPROFILER_MEMORY_COPY_DEVICE_TO_DEVICE:
      return WEAVE_COPY_ON_DEVICE;
    default:
      return WEAVE_COPY_OTHER;
  }
}

void add_copy(const rocprofiler_buffer_tracing_memory_copy_record_t& from) {
  weave_copy_record record{};
  record.bytes = from.bytes;
  record.kind = copy_kind(from);
  send(record, from, record.kind == WEAVE_COPY_TO_DEVICE ? from.dst_agent_id : from.src_agent_id);
}

// `dropped` counts all records that the buffer has lost since it was made, so we report its
// increase.
void on_buffer(rocprofiler_context_id_t /*context*/, rocprofiler_buffer_id_t /*buffer*/,
               rocprofiler_record_header_t** headers, size_t count, void* /*data*/,
               uint64_t dropped) {
  if (const uint64_t before = tool->dropped.exchange(dropped); dropped > before)
    tool->sender->add_dropped("kernels and copies", "rocprofiler-sdk's buffer was full",
                              dropped - before);
  for (const rocprofiler_record_header_t* header : std::span(headers, count)) {
    if (header == nullptr || header->category != ROCPROFILER_BUFFER_CATEGORY_TRACING) continue;
    if (header->kind == ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH)
      add_dispatch(*static_cast<const rocprofiler_buffer_tracing_kernel_dispatch_record_t*>(
          header->payload));
    if (header->kind == ROCPROFILER_BUFFER_TRACING_MEMORY_COPY)
      add_copy(
          *static_cast<const rocprofiler_buffer_tracing_memory_copy_record_t*>(header->payload));
  }
}

// A forked child must not flush. It lacks the SDK's threads, and would send its parent's records.
void flush(bool last) {
  if (getpid() != tool->pid) return;
  rocprofiler_flush_buffer(tool->buffer);
  if (!last || adapters::Sender::usable_at_exit()) tool->sender->flush(last);
}

void trace_calls() {
  const auto trace = [](rocprofiler_callback_tracing_kind_t kind,
                        rocprofiler_callback_tracing_cb_t callback) {
    check(rocprofiler_configure_callback_tracing_service(tool->context, kind, nullptr, 0, callback,
                                                         nullptr),
          "tracing calls");
  };
  trace(ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, on_code_object);
  trace(ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, on_call);
  trace(ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API, on_marker);
  if (getenv(adapters::kHsaVariable) != nullptr) {
    for (const auto kind :
         {ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API, ROCPROFILER_CALLBACK_TRACING_HSA_AMD_EXT_API,
          ROCPROFILER_CALLBACK_TRACING_HSA_IMAGE_EXT_API,
          ROCPROFILER_CALLBACK_TRACING_HSA_FINALIZE_EXT_API,
          ROCPROFILER_CALLBACK_TRACING_HIP_COMPILER_API}) {
      trace(kind, on_call);
    }
  }
}

void trace_kernels_and_copies() {
  check(rocprofiler_create_buffer(tool->context, kBufferBytes, kBufferBytes / 2,
                                  ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_buffer, nullptr,
                                  &tool->buffer),
        "making a buffer");
  for (const auto kind :
       {ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, ROCPROFILER_BUFFER_TRACING_MEMORY_COPY})
    check(
        rocprofiler_configure_buffer_tracing_service(tool->context, kind, nullptr, 0, tool->buffer),
        "tracing device work");
}

void start() {
  tool = new Tool;
  check(rocprofiler_create_context(&tool->context), "making a context");
  trace_calls();
  trace_kernels_and_copies();
  check(rocprofiler_start_context(tool->context), "starting to trace");
  tool->ticker = new adapters::Ticker(kFlushInterval, [] { flush(false); });
  weave_on_flush([] { flush(true); });
}

int initialize(rocprofiler_client_finalize_t /*finalize*/, void* /*data*/) {
  adapters::check_in();
  try {
    start();
    return 0;
  } catch (const std::runtime_error& error) {
    adapters::give_up("ROCm", error.what());
    return -1;
  }
}

void finalize(void* /*data*/) {
  if (tool == nullptr || getpid() != tool->pid) return;
  tool->counters.finish();
  if (tool->ticker == nullptr) return;
  tool->ticker->stop();
  flush(true);
  // The SDK has handed over all that it has, so the launches that are left gave no work.
  tool->sender->unfinished() = 0;
}

}  // namespace
}  // namespace weave::rocm

extern "C" rocprofiler_tool_configure_result_t* rocprofiler_configure(
    uint32_t version, const char* runtime_version, uint32_t /*priority*/,
    rocprofiler_client_id_t* client_id) {
  constexpr uint32_t kRocm7 = 10000;  // ROCm 7.0 comes with version 1.0.0 of the SDK.
  if (version < kRocm7) {
    weave::adapters::give_up(
        "ROCm", std::string("it needs ROCm 7.0, and this rocprofiler-sdk is ") + runtime_version);
    return nullptr;
  }
  static rocprofiler_tool_configure_result_t result = {.size = sizeof result,
                                                       .initialize = weave::rocm::initialize,
                                                       .finalize = weave::rocm::finalize,
                                                       .tool_data = nullptr};
  client_id->name = "perf-weave";
  return &result;
}
