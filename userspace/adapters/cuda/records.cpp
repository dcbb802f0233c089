#include "adapters/cuda/records.h"

#include <algorithm>
#include <optional>

namespace weave::cuda {
namespace {

// In CUPTI's names, H is the host, D is the device and A is a CUDA array, which is on the device.
weave_copy_kind copy_kind(uint8_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return WEAVE_COPY_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return WEAVE_COPY_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return WEAVE_COPY_OTHER;
    default:
      return WEAVE_COPY_ON_DEVICE;
  }
}

uint32_t host_memory_flag(const CUpti_ActivityMemcpy6& copy) {
  const auto touches = [&](CUpti_ActivityMemoryKind kind) {
    return copy.srcKind == kind || copy.dstKind == kind;
  };
  if (touches(CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE)) return WEAVE_WORK_PAGEABLE;
  return touches(CUPTI_ACTIVITY_MEMORY_KIND_PINNED) ? WEAVE_WORK_PINNED : 0;
}

// Returns nothing for a module's own variables, which the program did not allocate.
std::optional<weave_memory_kind> allocated_kind(CUpti_ActivityMemoryKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE:
    case CUPTI_ACTIVITY_MEMORY_KIND_ARRAY:
      return WEAVE_MEMORY_DEVICE;
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED:
      return WEAVE_MEMORY_PINNED;
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
      return WEAVE_MEMORY_MANAGED;
    default:
      return std::nullopt;
  }
}

template <class Activity>
const Activity& as(const CUpti_Activity& record) {
  return reinterpret_cast<const Activity&>(record);
}

}  // namespace

// Fills in the fields that kernels and copies share, and sends the record. All the work of a graph
// has the correlation id of the call that launched the graph.
template <class Record>
void Records::send(Record record, const auto& from, const char* stream) {
  constexpr uint64_t kClockSlackNs = 10'000'000'000;
  record.correlation_id = launches_.widen(from.correlationId);
  const bool has_times = from.start != CUPTI_TIMESTAMP_UNKNOWN && from.end >= from.start;
  if (!has_times && stuck_work_.keeps_untimed(record.correlation_id)) return;
  launches_.settle(record.correlation_id,
                   from.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && from.graphId == 0);
  stuck_work_.note_finished(record.correlation_id, from.graphId != 0, from.deviceId, from.end);
  if (!has_times) return sender_.add_dropped(stream, "unfinished, or CUPTI gave no times", 1);
  if (from.start + kClockSlackNs < created_at_ || from.end > now_ns() + kClockSlackNs)
    return sender_.add_dropped(stream, "timed by another profiler's clock", 1);
  record.start_ts = from.start;
  record.end_ts = from.end;
  record.agent_id = from.deviceId;
  record.queue_id = from.streamId;
  if (from.graphId != 0) record.flags |= sender_.graph_flags(from.graphId, from.graphNodeId);
  sender_.add(record);
}

void Records::add_kernel(const CUpti_ActivityKernel9& kernel) {
  weave_dispatch_record record{};
  record.dispatch_id = static_cast<uint64_t>(kernel.gridId);
  record.kernel_id = sender_.kernel_id(kernel.name != nullptr ? kernel.name : "[unnamed kernel]");
  // CUDA measures a grid in blocks, and our records measure it in work-items.
  const auto items = [](int32_t blocks, int32_t threads) {
    return static_cast<uint32_t>(std::min<int64_t>(int64_t{blocks} * threads, UINT32_MAX));
  };
  record.grid_x = items(kernel.gridX, kernel.blockX);
  record.grid_y = items(kernel.gridY, kernel.blockY);
  record.grid_z = items(kernel.gridZ, kernel.blockZ);
  record.workgroup_x = items(1, kernel.blockX);
  record.workgroup_y = items(1, kernel.blockY);
  record.workgroup_z = items(1, kernel.blockZ);
  send(record, kernel, "kernels");
}

void Records::add_copy(const auto& copy, weave_copy_kind kind, uint32_t flags) {
  weave_copy_record record{};
  record.bytes = copy.bytes;
  record.kind = kind;
  record.flags = flags;
  send(record, copy, "copies");
}

void Records::add_allocation(const CUpti_ActivityMemory4& memory) {
  const std::optional<weave_memory_kind> kind = allocated_kind(memory.memoryKind);
  if (!kind) return;
  weave_allocation_record record{};
  record.correlation_id = launches_.widen(memory.correlationId);
  record.ts = memory.timestamp;
  record.address = memory.address;
  record.bytes = memory.bytes;
  record.agent_id = *kind == WEAVE_MEMORY_PINNED ? WEAVE_NO_AGENT : memory.deviceId;
  record.kind = *kind;
  if (memory.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE)
    record.flags = WEAVE_ALLOCATION_FREED;
  sender_.add(record);
}

void Records::add(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return add_kernel(as<CUpti_ActivityKernel9>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
      const auto& copy = as<CUpti_ActivityMemcpy6>(record);
      return add_copy(copy, copy_kind(copy.copyKind), host_memory_flag(copy));
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return add_copy(as<CUpti_ActivityMemcpyPtoP4>(record), WEAVE_COPY_ON_DEVICE, 0);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return add_copy(as<CUpti_ActivityMemset4>(record), WEAVE_COPY_FILL, 0);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return add_allocation(as<CUpti_ActivityMemory4>(record));
    case CUPTI_ACTIVITY_KIND_DEVICE:
      return devices_.describe(as<CUpti_ActivityDevice5>(record));
    default:
      return;
  }
}

}  // namespace weave::cuda
