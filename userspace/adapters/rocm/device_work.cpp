#include "adapters/rocm/device_work.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <memory>
#include <optional>
#include <utility>

#include "adapters/rocm/callbacks.h"
#include "adapters/rocm/calls.h"
#include "adapters/rocm/process.h"

namespace weave::rocm {
namespace {

using DispatchPayload = rocprofiler_callback_tracing_kernel_dispatch_data_t;
using CopyPayload = rocprofiler_callback_tracing_memory_copy_data_t;

// What only the launching thread knows of a kernel or a copy.
struct Work {
  uint64_t correlation;
  uint32_t agent_id;
  uint32_t queue_id = 0;
  uint32_t flags = 0;
  uint64_t kernel_id = 0;
  std::optional<weave_copy_kind> copy_kind = {};  // This is empty for a kernel.
  uint64_t bytes = 0;
};

std::optional<uint32_t> gpu_number(rocprofiler_agent_id_t agent) {
  for (const Agent& gpu : tool().gpus) {
    if (gpu.id.handle == agent.handle) return gpu.record.agent_id;
  }
  return std::nullopt;
}

void warn_once_of_deep_queues(int64_t unfinished) {
  constexpr int64_t kWithoutSleep = 16;
  static std::atomic<bool> has_warned = false;
  if (sdk().version >= kSdk11 || unfinished <= kWithoutSleep || has_warned.exchange(true)) return;
  fputs(
      "perf-weave: warning: rocprofiler-sdk 1.0 sleeps in each launch while over 16 kernels are "
      "unfinished, so this program may run slower while it is recorded.\n",
      stderr);
}

std::unique_ptr<Work> begin_work(const TracingRecord& record, uint32_t agent_id, bool is_dispatch) {
  Process& process = Process::current();
  process.has_traced_work = true;
  warn_once_of_deep_queues(++process.sender.unfinished());
  process.sender.note_use(agent_id);
  tool().counters.note_use(agent_id);

  auto work = std::make_unique<Work>(
      Work{.correlation = record.correlation_id.internal, .agent_id = agent_id});
  HipCall* call = current_hip_call();
  if (call == nullptr) return work;
  work->correlation = call->correlation;
  const HipArguments& arguments = call->arguments;
  if (arguments.stream) {
    const Streams::Queue queue =
        process.streams.note_work(*arguments.stream, call->device, agent_id);
    work->queue_id = queue.id;
    // A copy engine may belong to another GPU than the stream does, but a kernel runs on that one.
    if (is_dispatch && process.streams.learn_agent(queue.device, agent_id))
      process.allocations.send_held(/*all=*/false);
  }
  // The SDK gives no ids of nodes. A graph gives its work in the same order at each launch, so the
  // position in that order serves as one.
  if (arguments.action == HipArguments::kLaunchGraph) {
    work->flags =
        process.sender.graph_flags(process.streams.graph_id(arguments.graph), call->work_given);
  }
  ++call->work_given;
  return work;
}

// Fills in what the HIP call tells of a copy or a fill. `bytes` is empty if a kernel does it.
void describe_copy(Work& work, weave_copy_kind kind, std::optional<uint64_t> bytes) {
  work.copy_kind = kind;
  work.bytes = bytes.value_or(0);
  HipCall* call = current_hip_call();
  if (call == nullptr) return;
  const HipArguments& arguments = call->arguments;
  // Other calls, such as a first allocation, also make HIP copy or fill memory of its own.
  if (arguments.action != HipArguments::kNone) return;

  // The SDK does not tell a kernel's share, so the first takes all that is left of the call's size.
  if (!bytes) work.bytes = arguments.bytes - std::min(arguments.bytes, call->bytes_given);
  call->bytes_given += work.bytes;

  // HIP may name a GPU at both ends of a copy to or from pinned memory.
  const bool is_unsure = kind == WEAVE_COPY_OTHER || kind == WEAVE_COPY_ON_DEVICE;
  if (is_unsure && arguments.direction != WEAVE_COPY_OTHER) work.copy_kind = arguments.direction;
  const void* host_memory = work.copy_kind == WEAVE_COPY_TO_DEVICE ? arguments.source
                            : work.copy_kind == WEAVE_COPY_TO_HOST ? arguments.destination
                                                                   : nullptr;
  if (host_memory != nullptr)
    work.flags |= Process::current().allocations.host_memory_flag(host_memory);
}

// Fills in the fields that kernels and copies share, and sends the record. The SDK's times are on
// CLOCK_BOOTTIME already.
template <class Record>
void send(Record record, const Work& work, const auto& payload) {
  record.correlation_id = work.correlation;
  record.start_ts = payload.start_timestamp;
  record.end_ts = payload.end_timestamp;
  record.agent_id = work.agent_id;
  record.queue_id = work.queue_id;
  record.flags = work.flags;
  adapters::Sender& sender = Process::current().sender;
  sender.add(record);
  --sender.unfinished();
}

void send_copy(const Work& work, const auto& payload) {
  weave_copy_record record{};
  record.bytes = work.bytes;
  record.kind = *work.copy_kind;
  send(record, work, payload);
}

void send_kernel(const Work& work, const DispatchPayload& payload) {
  const auto& info = payload.dispatch_info;
  weave_dispatch_record record{};
  record.dispatch_id = info.dispatch_id;
  record.kernel_id = work.kernel_id;
  record.grid_x = info.grid_size.x;
  record.grid_y = info.grid_size.y;
  record.grid_z = info.grid_size.z;
  record.workgroup_x = info.workgroup_size.x;
  record.workgroup_y = info.workgroup_size.y;
  record.workgroup_z = info.workgroup_size.z;
  send(record, work, payload);
  Process::current().sender.unfinished_launches().remove({info.dispatch_id, work.correlation});
}

void list_as_unfinished(const Work& work, uint64_t dispatch_id) {
  adapters::Sender& sender = Process::current().sender;
  sender.define_device(work.agent_id);
  sender.unfinished_launches().add({dispatch_id, work.correlation},
                                   {.time = now_ns(),
                                    .kernel_id = work.kernel_id,
                                    .agent = work.agent_id,
                                    .flags = emit::LaunchSlot::kOfAmd});
  if (HipCall* call = current_hip_call()) {
    if (call->first_dispatch == 0) call->first_dispatch = dispatch_id;
    call->last_dispatch = dispatch_id;
  }
}

Work* begin_dispatch(const TracingRecord& record) {
  const auto& info = payload_of<DispatchPayload>(record).dispatch_info;
  const std::optional<uint32_t> gpu = gpu_number(info.agent_id);
  if (!gpu) return nullptr;
  std::unique_ptr<Work> work = begin_work(record, *gpu, /*is_dispatch=*/true);
  Process& process = Process::current();
  if (work->queue_id == 0) work->queue_id = process.streams.queue_of_hsa(info.queue_id.handle);
  const KernelNames::Kernel kernel = process.kernel_names.find(info.kernel_id);
  work->kernel_id = kernel.id;
  if (kernel.copy_kind) {
    describe_copy(*work, *kernel.copy_kind, std::nullopt);
  } else {
    list_as_unfinished(*work, info.dispatch_id);
  }
  return work.release();
}

// The SDK hands the state that we set on entering an enqueue on to the kernel's completion.
void on_dispatch(const TracingRecord& record, void*& state) {
  if (record.operation == ROCPROFILER_KERNEL_DISPATCH_ENQUEUE) {
    if (record.phase != ROCPROFILER_CALLBACK_PHASE_ENTER) return;
    state = nullptr;  // It may be that of a graph's previous kernel, and the next line may throw.
    state = begin_dispatch(record);
  } else if (record.operation == ROCPROFILER_KERNEL_DISPATCH_COMPLETE && state != nullptr) {
    const std::unique_ptr<Work> work(static_cast<Work*>(std::exchange(state, nullptr)));
    const auto& payload = payload_of<DispatchPayload>(record);
    if (work->copy_kind) return send_copy(*work, payload);
    send_kernel(*work, payload);
  }
}

weave_copy_kind direction_of(rocprofiler_tracing_operation_t operation) {
  switch (operation) {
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

// A copy is entered when it is given to an engine, and exits when it has ended.
void on_copy(const TracingRecord& record, void*& state) {
  const auto& payload = payload_of<CopyPayload>(record);
  void* const from_entry = std::exchange(state, nullptr);
  if (record.phase != ROCPROFILER_CALLBACK_PHASE_ENTER) {
    if (const std::unique_ptr<Work> work{static_cast<Work*>(from_entry)}) send_copy(*work, payload);
    return;
  }
  const weave_copy_kind direction = direction_of(record.operation);
  const std::optional<uint32_t> gpu =
      gpu_number(direction == WEAVE_COPY_TO_DEVICE ? payload.dst_agent_id : payload.src_agent_id);
  if (!gpu) return;
  std::unique_ptr<Work> work = begin_work(record, *gpu, /*is_dispatch=*/false);
  describe_copy(*work, direction, payload.bytes);
  state = work.release();
}

}  // namespace

void trace_device_work(rocprofiler_context_id_t context) {
  subscribe<on_dispatch>(context, ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH);
  subscribe<on_copy>(context, ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY);
}

}  // namespace weave::rocm
