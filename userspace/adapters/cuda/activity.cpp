#include "adapters/cuda/activity.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <span>

#include "adapters/common/give_up.h"
#include "base/schema.h"

namespace weave::cuda {
namespace {

// CUPTI keeps a buffer until all of its work has ended. So a kernel that hangs hides the finished
// ones in its buffer, and this limits how many.
constexpr size_t kRecordsPerBuffer = 64;
constexpr size_t kBufferBytes = 32 << 10;

// We ask for CONCURRENT_KERNEL, because plain KERNEL would make the GPU run one kernel at a time.
constexpr CUpti_ActivityKind kKinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                         CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                         CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_MEMORY2};

// A profiler collects its last buffers after it has turned the kinds off, and gets this long for
// it.
constexpr uint64_t kRivalGraceNs = 500'000'000;

Activity* the_activity = nullptr;
thread_local bool was_clock_read = false;

}  // namespace

Activity::Activity(const TracingApi& cupti, adapters::Sender& sender, Launches& launches,
                   StuckWork& stuck_work, Devices& devices)
    : cupti_(cupti),
      sender_(sender),
      launches_(launches),
      stuck_work_(stuck_work),
      records_(sender, launches, stuck_work, devices) {}

void Activity::start(bool enabled) {
  the_activity = this;
  take_clock();
  take_buffers();
  can_test_clock_ = is_our_clock_in_use();
  // The devices are described only once, as CUDA starts.
  cupti_.check(cupti_.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DEVICE), "to describe the GPUs");
  if (enabled) enable_kinds();
  enabled_ = enabled;
}

uint64_t Activity::read_clock() {
  was_clock_read = true;
  return now_ns();
}

// With no memory, CUPTI gets no buffer, and counts the records that it then drops.
void Activity::on_buffer_requested(uint8_t** buffer, size_t* size, size_t* max_records) {
  Activity& self = *the_activity;
  self.launches_at_last_buffer_ = self.launches_.count();
  *buffer = nullptr;
  *size = 0;
  *max_records = kRecordsPerBuffer;
  adapters::guarded("CUDA", [&] {
    auto memory = std::make_unique_for_overwrite<uint8_t[]>(kBufferBytes);
    const std::lock_guard lock(self.buffers_mutex_);
    self.buffers_.emplace(memory.get(), now_ns());
    *buffer = memory.release();
    *size = kBufferBytes;
  });
}

void Activity::on_buffer_completed(CUcontext context, uint32_t stream, uint8_t* buffer,
                                   size_t /*size*/, size_t used) {
  Activity& self = *the_activity;
  self.launches_at_last_buffer_ = self.launches_.count();
  adapters::guarded("CUDA", [&] {
    {
      // We do not know how another profiler allocated its buffer, so such a buffer leaks.
      const std::lock_guard lock(self.buffers_mutex_);
      if (self.buffers_.erase(buffer) == 0) return;
    }
    const std::unique_ptr<uint8_t[]> memory(buffer);
    self.read_buffer(buffer, used);
    self.count_dropped(context, stream);
  });
}

// Reading also stops at a record whose work is unfinished. Its launch then stays unsettled.
void Activity::read_buffer(uint8_t* buffer, size_t used) {
  CUpti_Activity* record = nullptr;
  while (used > 0 && cupti_.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
    records_.add(*record);
}

void Activity::count_dropped(CUcontext context, uint32_t stream) {
  size_t dropped = 0;
  if (cupti_.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) != CUPTI_SUCCESS ||
      dropped == 0)
    return;
  dropped_by_cupti_ += dropped;
  // We are not told whose records they were, and those launches would seem stuck for ever.
  stuck_work_.forget_all();
  sender_.add_dropped("kernels and copies", "CUPTI had no room for them", dropped);
}

// Given our clock, CUPTI converts the GPU's times to it and corrects for drift by itself. It should
// be set while no kind is enabled.
void Activity::take_clock() {
  cupti_.check(cupti_.cuptiActivityRegisterTimestampCallback(read_clock), "our clock");
}

void Activity::take_buffers() {
  cupti_.check(cupti_.cuptiActivityRegisterCallbacks(on_buffer_requested, on_buffer_completed),
               "our buffers");
  launches_at_last_buffer_ = launches_.count();
}

// A recording of kernels alone is still of use, so only their refusal is an error.
void Activity::enable_kinds() {
  for (const CUpti_ActivityKind kind : kKinds) {
    const CUptiResult result = cupti_.cuptiActivityEnable(kind);
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      cupti_.check(result, "to trace kernels");
    } else if (result != CUPTI_SUCCESS) {
      adapters::give_up("CUDA", kind == CUPTI_ACTIVITY_KIND_MEMORY2
                                    ? "CUPTI refuses to trace allocations, so they are missing"
                                    : "CUPTI refuses to trace some copies, so they are missing");
    }
  }
}

// Another profiler may have come and gone since we last traced. From CUDA 12.6 update 2 to 13.0,
// registering a clock a second time may give wrong times, so that is done only when we must.
void Activity::resume() {
  if (!is_our_clock_in_use()) take_clock();
  take_buffers();
  enable_kinds();
}

void Activity::set_enabled(bool enabled) {
  if (enabled == enabled_) return;
  if (enabled) {
    if (!has_rival_ && !may_rival_be_at_work()) resume();
  } else {
    if (!has_rival_ && !may_be_taken_over()) {
      for (const CUpti_ActivityKind kind : kKinds) cupti_.cuptiActivityDisable(kind);
      cupti_.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    }
    launches_.take_unsettled();  // No recorder is left to report them to.
    stuck_work_.forget_all();
  }
  enabled_ = enabled;
}

// This is asked while our kinds are off. If it holds, collect() goes on to notice the takeover.
bool Activity::may_rival_be_at_work() const {
  if (cupti_.cuptiActivityGetEnabledKinds != nullptr) return !are_kinds_known_off();
  return can_test_clock_ && !is_our_clock_in_use();
}

bool Activity::is_our_clock_in_use() const {
  uint64_t unused = 0;
  was_clock_read = false;
  cupti_.cuptiGetTimestamp(&unused);
  return was_clock_read;
}

uint64_t Activity::launches_since_last_buffer() const {
  const uint64_t at_last_buffer = launches_at_last_buffer_;
  return launches_.count() - at_last_buffer;
}

// Each thread may have a buffer of its own. Once they would all be full, CUPTI should have asked us
// for another.
bool Activity::may_be_taken_over() const {
  return is_taken_over() ||
         launches_since_last_buffer() > kRecordsPerBuffer * (launches_.threads() + 1);
}

bool Activity::is_taken_over() const {
  // The driver blocks a launch once about a thousand are queued, and a buffer then soon ends.
  constexpr uint64_t kMoreThanQueuesHold = 8192;
  return (can_test_clock_ && !is_our_clock_in_use()) || (enabled_ && are_kinds_known_off()) ||
         launches_since_last_buffer() > kMoreThanQueuesHold;
}

// Before CUDA 13.2 there is no way to ask.
bool Activity::are_kinds_known_off() const {
  if (cupti_.cuptiActivityGetEnabledKinds == nullptr) return false;
  CUpti_ActivityKind kinds[128];
  uint32_t size = std::size(kinds), count = 0;
  if (cupti_.cuptiActivityGetEnabledKinds(nullptr, kinds, &size, &count) != CUPTI_SUCCESS)
    return false;
  const auto enabled = std::span(kinds).first(std::min<size_t>(count, std::size(kinds)));
  return std::ranges::count(enabled, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == 0;
}

// To take the callbacks back on a guess could ruin the other profiler's trace. So where CUPTI
// cannot say that the profiler has stopped, it keeps them for good.
void Activity::wait_for_rival() {
  has_rival_ = is_taken_over();  // A buffer may have come after all.
  if (!has_rival_) return;
  const uint64_t now = now_ns();
  if (!are_kinds_known_off()) rival_seen_at_ = now;
  count_unrecorded(/*because_of_rival=*/true);
  if (now - rival_seen_at_ < kRivalGraceNs) return;
  resume();
  has_rival_ = false;
  count_unrecorded(/*because_of_rival=*/true);
}

// A flush would hand the other profiler its buffers while they are nearly empty. PyTorch's stops
// tracing once it has used a few dozen.
void Activity::take_ended_buffers() {
  if (enabled_ && !has_rival_ && is_taken_over()) {
    has_rival_ = true;
    rival_seen_at_ = now_ns();
    adapters::give_up("CUDA",
                      "another profiler in the program, such as torch.profiler, has taken CUPTI, "
                      "so kernels are missing from the recording");
  }
  if (has_rival_) {
    if (enabled_) wait_for_rival();
    return;
  }
  std::unique_lock lock(buffers_mutex_);
  const bool has_our_buffers = !buffers_.empty();
  lock.unlock();
  if (has_our_buffers && !may_be_taken_over()) cupti_.cuptiActivityFlushAll(0);
}

// Returns the present time if CUPTI has no buffer of ours.
uint64_t Activity::oldest_buffer_time() {
  const std::lock_guard lock(buffers_mutex_);
  uint64_t oldest = now_ns();
  for (const auto& [buffer, given_at] : buffers_) oldest = std::min(oldest, given_at);
  return oldest;
}

void Activity::collect() {
  take_ended_buffers();
  stuck_work_.note_delivered_until(oldest_buffer_time());
  if (!stuck_work_.is_asked()) return;
  if (enabled_ && !has_rival_ && !may_be_taken_over()) {
    stuck_work_.before_forced_flush();
    cupti_.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    stuck_work_.after_forced_flush();
  }
  stuck_work_.answer();
}

void Activity::count_unrecorded(bool because_of_rival) {
  const Launches::Unsettled left = launches_.take_unsettled();
  stuck_work_.forget_all();
  const uint64_t missing = left.kernels + (because_of_rival ? left.others : 0);
  const uint64_t counted_already = std::min(missing, dropped_by_cupti_.exchange(0));
  if (missing == counted_already) return;
  sender_.add_dropped("kernels and copies",
                      because_of_rival ? kRivalProfilerCause : "still unfinished at exit",
                      missing - counted_already);
}

void Activity::finish() {
  if (!enabled_) return;
  if (!has_rival_ && !is_taken_over())
    cupti_.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  count_unrecorded(has_rival_ || may_be_taken_over());
}

}  // namespace weave::cuda
