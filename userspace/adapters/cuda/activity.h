// Has CUPTI collect the GPU's kernels, copies and allocations, which it delivers in buffers.
//
// A process has one clock, one pair of buffer callbacks and one set of enabled kinds. Another
// profiler in the job may replace the first two without asking, and turn the kinds off when it
// stops. PyTorch's does so since August 2026; before, it subscribed first and gave up when we had.
// We cannot prevent a takeover, so we notice it, keep out of its way, and count what we miss.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

#include "adapters/cuda/records.h"
#include "adapters/cuda/tracing_api.h"

namespace weave::cuda {

// There can be only one, since CUPTI passes nothing of ours to its buffer callbacks. One thread at
// a time may call its functions.
class Activity {
 public:
  Activity(const TracingApi& cupti, adapters::Sender& sender, Launches& launches,
           StuckWork& stuck_work, Devices& devices);

  // These two throw std::runtime_error.
  void start(bool enabled);
  void set_enabled(bool enabled);
  // Takes the buffers whose work has all ended. Call this at short intervals.
  void collect();
  // Takes all buffers, and counts the launches that still have no record as lost.
  void finish();

 private:
  static uint64_t CUPTIAPI read_clock();
  static void CUPTIAPI on_buffer_requested(uint8_t** buffer, size_t* size, size_t* max_records);
  static void CUPTIAPI on_buffer_completed(CUcontext context, uint32_t stream, uint8_t* buffer,
                                           size_t size, size_t used);
  void read_buffer(uint8_t* buffer, size_t used);
  void count_dropped(CUcontext context, uint32_t stream);

  void take_clock();
  void take_buffers();
  void resume();
  void enable_kinds();
  bool is_our_clock_in_use() const;
  uint64_t launches_since_last_buffer() const;
  bool may_be_taken_over() const;
  bool is_taken_over() const;
  bool are_kinds_known_off() const;
  bool may_rival_be_at_work() const;
  void wait_for_rival();
  void take_ended_buffers();
  uint64_t oldest_buffer_time();
  void count_unrecorded(bool because_of_rival);

  const TracingApi& cupti_;
  adapters::Sender& sender_;
  Launches& launches_;
  StuckWork& stuck_work_;
  Records records_;

  bool enabled_ = false;
  bool can_test_clock_ = false;
  bool has_rival_ = false;
  uint64_t rival_seen_at_ = 0;  // When it was last known to be at work.
  std::atomic<uint64_t> launches_at_last_buffer_ = 0;
  std::atomic<uint64_t> dropped_by_cupti_ = 0;

  std::mutex buffers_mutex_;
  std::map<uint8_t*, uint64_t> buffers_;  // Those that CUPTI has of ours, and when it got each.
};

}  // namespace weave::cuda
