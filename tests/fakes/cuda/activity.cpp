// The stand-in for CUPTI's activity buffers.
//
// As in CUPTI, a record takes its place in a buffer when its work is launched, and a buffer is kept
// until all of its work has ended. The clock, the callbacks and the kinds belong to the process, so
// whoever sets them last has them.
#include "activity.h"

#include <cupti.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "machine.h"

using namespace fake;

namespace {

#if CUDA_VERSION >= 13000
using Kernel = CUpti_ActivityKernel11;
using Device = CUpti_ActivityDevice6;
#else
using Kernel = CUpti_ActivityKernel9;
using Device = CUpti_ActivityDevice5;
#endif
constexpr size_t kSlot = 256;

struct Buffer {
  uint8_t* bytes = nullptr;
  size_t size = 0, capacity = 0;
  std::vector<uint64_t> ends;  // When each record's work ends.

  bool is_full() const { return ends.size() == capacity; }
  bool has_ended() const { return ends.empty() || std::ranges::max(ends) <= now(); }
};

struct Activity {
  std::mutex mutex;
  std::set<CUpti_ActivityKind> kinds;
  CUpti_TimestampCallbackFunc clock = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::list<Buffer> buffers;
  size_t dropped = has_fault("drops") ? 7 : 0;
  pid_t pid = 0;
};
Activity& activity = *new Activity;

// Reading a clock takes time, so one that is within a second of ours is taken to be ours.
uint64_t to_users_clock(uint64_t time) {
  const uint64_t offset =
      (activity.clock != nullptr ? activity.clock() : now(CLOCK_REALTIME)) - now();
  return offset + 1'000'000'000 < 2'000'000'000 ? time : time + offset;
}

// A forced flush gives an unfinished record an invalid kind. With the fault "untimed", a kernel's
// has no times instead. CUPTI's header describes both.
void leave_unfinished(uint8_t* record) {
  Kernel kernel{};
  memcpy(&kernel, record, sizeof kernel);
  memset(record, 0, kSlot);
  if (kernel.kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || !has_fault("untimed")) return;
  kernel.start = kernel.end = CUPTI_TIMESTAMP_UNKNOWN;
  memcpy(record, &kernel, sizeof kernel);
}

void deliver(const auto& is_due) {
  std::list<Buffer> due;
  std::unique_lock lock(activity.mutex);
  for (auto buffer = activity.buffers.begin(); buffer != activity.buffers.end();) {
    const auto next = std::next(buffer);
    if (is_due(*buffer)) due.splice(due.end(), activity.buffers, buffer);
    buffer = next;
  }
  const CUpti_BuffersCallbackCompleteFunc complete = activity.complete;
  lock.unlock();
  for (const Buffer& buffer : due) {
    for (size_t i = 0; i < buffer.ends.size(); ++i) {
      if (buffer.ends[i] > now()) leave_unfinished(buffer.bytes + i * kSlot);
    }
    complete(nullptr, 0, buffer.bytes, buffer.size, buffer.ends.size() * kSlot);
  }
}

void add(const auto& record, uint64_t end = 0) {
  static_assert(sizeof record <= kSlot);
  std::unique_lock lock(activity.mutex);
  if (!activity.kinds.contains(record.kind)) return;
  const bool needs_buffer = activity.buffers.empty() || activity.buffers.back().is_full();
  if (needs_buffer) {
    Buffer buffer;
    size_t most = 0;
    activity.request(&buffer.bytes, &buffer.size, &most);
    if (buffer.bytes == nullptr) return static_cast<void>(++activity.dropped);
    require(buffer.size >= kSlot && reinterpret_cast<uintptr_t>(buffer.bytes) % 8 == 0,
            "a buffer is aligned to 8 bytes");
    buffer.capacity = std::min(most != 0 ? most : SIZE_MAX, buffer.size / kSlot);
    activity.buffers.push_back(buffer);
  }
  Buffer& buffer = activity.buffers.back();
  memcpy(buffer.bytes + buffer.ends.size() * kSlot, &record, sizeof record);
  buffer.ends.push_back(end);
  lock.unlock();
  if (needs_buffer) deliver([](const Buffer& old) { return old.is_full() && old.has_ended(); });
}

template <class Record>
void add_timed(Record record, const Work& work, const CUstream_st& stream) {
  record.start = to_users_clock(work.start);
  record.end = record.start + work.ns;
  record.deviceId = stream.device;
  record.streamId = stream.id;
  record.correlationId = work.correlation;
  record.graphId = work.graph;
  record.graphNodeId = work.graph != 0 ? uint64_t{work.graph} << 32 | work.node : 0;
  add(record, work.start + work.ns);
}

// With the fault "mig", the visible GPUs are slices of the first card.
void describe_device(unsigned gpu, uint32_t id, bool is_visible) {
  Device device{};
  device.kind = CUPTI_ACTIVITY_KIND_DEVICE;
  device.id = id;
  device.name = is_visible ? "Stand-in GPU" : "Hidden GPU";
  device.isCudaVisible = is_visible ? 1 : 0;
  device.isMigEnabled = has_fault("mig") ? 1 : 0;
  memcpy(device.uuid.bytes, uuid_of(has_fault("mig") ? 0 : gpu).data(), sizeof device.uuid);
  if (has_fault("mig"))
    memset(device.migUuid.bytes, static_cast<int>(0x10 + gpu), sizeof device.migUuid);
  add(device);
}

}  // namespace

// The hidden GPUs come first, and their ids are also those of visible ones.
void fake::describe_devices() {
  const std::vector<unsigned> visible = visible_gpus();
  for (unsigned gpu = 0; gpu < machine_gpus(); ++gpu) {
    if (std::ranges::count(visible, gpu) == 0) describe_device(gpu, gpu, false);
  }
  for (uint32_t id = 0; id < visible.size(); ++id) describe_device(visible[id], id, true);
}

void fake::add_work(const Work& work, const CUstream_st& stream) {
  if (work.kernel != nullptr) {
    Kernel kernel{};
    kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    kernel.name = work.kernel;
    kernel.gridX = static_cast<int32_t>(work.blocks);
    kernel.blockX = static_cast<int32_t>(work.threads);
    kernel.gridY = kernel.gridZ = kernel.blockY = kernel.blockZ = 1;
    return add_timed(kernel, work, stream);
  }
  CUpti_ActivityMemcpy6 copy{};
  copy.kind = CUPTI_ACTIVITY_KIND_MEMCPY;
  copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
  copy.srcKind =
      work.is_pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  copy.bytes = work.bytes;
  add_timed(copy, work, stream);
}

void fake::add_memory(uint64_t address, uint64_t bytes, bool is_pinned, bool is_freed,
                      uint32_t device, uint32_t correlation) {
  CUpti_ActivityMemory4 memory{};
  memory.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
  memory.memoryOperationType = is_freed ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE
                                        : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
  memory.memoryKind =
      is_pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  memory.correlationId = correlation;
  memory.address = address;
  memory.bytes = bytes;
  memory.timestamp = to_users_clock(now());
  memory.deviceId = device;
  add(memory);
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  const std::lock_guard lock(activity.mutex);
  require(activity.clock != nullptr || activity.kinds.empty(),
          "the clock is set before any activity is enabled");
  require(activity.clock != clock, "a clock is not registered twice, which some CUPTIs get wrong");
  activity.clock = clock;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  const std::lock_guard lock(activity.mutex);
  activity.request = request;
  activity.complete = complete;
  activity.pid = getpid();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(activity.mutex);
  require(activity.request != nullptr && kind != CUPTI_ACTIVITY_KIND_KERNEL,
          "buffers come first, and kernels stay concurrent");
  if (kind == CUPTI_ACTIVITY_KIND_MEMORY2 && has_fault("no-allocations"))
    return CUPTI_ERROR_NOT_COMPATIBLE;
  activity.kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(activity.mutex);
  activity.kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  require(getpid() == activity.pid, "CUPTI is not used after a fork");
  deliver([&](const Buffer& buffer) {
    return flags == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED || buffer.has_ended();
  });
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t used, CUpti_Activity** record) {
  uint8_t* next = *record == nullptr ? buffer : reinterpret_cast<uint8_t*>(*record) + kSlot;
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return (*record)->kind == CUPTI_ACTIVITY_KIND_INVALID ? CUPTI_ERROR_INVALID_KIND : CUPTI_SUCCESS;
}

// As in CUPTI, reading the count of dropped records resets it.
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/,
                                              size_t* dropped) {
  const std::lock_guard lock(activity.mutex);
  *dropped = std::exchange(activity.dropped, 0);
  return CUPTI_SUCCESS;
}

#if CUDA_VERSION >= 13020
CUptiResult cuptiActivityGetEnabledKinds(CUpti_SubscriberHandle /*subscriber*/,
                                         CUpti_ActivityKind* kinds, uint32_t* size,
                                         uint32_t* count) {
  const std::lock_guard lock(activity.mutex);
  *count = static_cast<uint32_t>(activity.kinds.size());
  std::copy_n(activity.kinds.begin(), std::min(*size, *count), kinds);
  return CUPTI_SUCCESS;
}
#endif

// As in CUPTI 12.8 and 13.2, this reads the registered clock.
CUptiResult cuptiGetTimestamp(uint64_t* time) {
  *time = to_users_clock(now());
  return CUPTI_SUCCESS;
}
