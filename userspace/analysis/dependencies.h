// Finds how long a GPU slice waited for other work, after its launching call had returned.
//
// Our adapters record what each queue is told to wait for. Imports and the first release's
// recordings may lack that. For their processes, a call that sets up a wait is the evidence, and
// what it waited for is guessed.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "analysis/name_filter.h"
#include "timeline/trace.h"

namespace weave::analysis {

// Whether it is a queue that waits, and not the calling thread.
bool holds_up_a_queue(const timeline::Sync& sync);
// The waits that the slice's process set up after the call with the correlation id `previous`, up
// to the slice's own call.
std::span<const timeline::Sync> syncs_since(const timeline::Trace& trace,
                                            const timeline::GpuSlice& next, uint64_t previous);
// Whether one of those holds up the slice, which runs on the process's GPU `agent`.
bool makes_wait(const timeline::Sync& sync, const timeline::GpuSlice& next, uint32_t agent);

class Dependencies {
 public:
  explicit Dependencies(const timeline::Trace& trace);

  // Forgets the slices, for another pass over them.
  void restart() { queues_.clear(); }
  // Give it each slice, in order, after any question about that slice.
  void add(const timeline::GpuSlice& slice) {
    if (has_queue_waits_ || !devices_by_process_.empty()) remember(slice);
  }

  // Returns the time until which `next` waited, which is `submitted` if it did not. For each
  // device, `latest` has the slice that ends last of those that have started.
  uint64_t end_of_wait(const timeline::GpuSlice& next, const timeline::ThreadSlice& launch,
                       uint64_t submitted, std::span<const timeline::GpuSlice* const> latest) const;

 private:
  // Work that held up a slice has ended just before it, so a queue's last few slices are enough.
  struct Queue {
    std::array<const timeline::GpuSlice*, 32> slices{};
    size_t count = 0;

    const timeline::GpuSlice& newest(size_t age = 0) const {
      return *slices[(count - 1 - age) % slices.size()];
    }
    size_t size() const { return std::min(count, slices.size()); }
  };
  using QueueKey = std::tuple<timeline::Emitter, uint32_t, uint32_t>;  // With an agent and a queue.

  QueueKey key_of(const timeline::GpuSlice& slice) const;
  void remember(const timeline::GpuSlice& slice);
  uint64_t end_of_recorded_waits(const timeline::GpuSlice& next) const;
  uint64_t end_of_work_at(timeline::Emitter emitter, const timeline::QueuePoint& point) const;
  bool follows_wait_call(const timeline::GpuSlice& next, const timeline::ThreadSlice& launch) const;
  uint64_t guess_end_of_wait(const timeline::GpuSlice& next, const timeline::ThreadSlice& launch,
                             uint64_t submitted,
                             std::span<const timeline::GpuSlice* const> latest) const;

  const timeline::Trace& trace_;
  bool has_queue_waits_ = false;
  std::set<timeline::Emitter> emitters_that_record_waits_;
  mutable NameFilter<bool (*)(const std::string&)> wait_calls_;
  // It has only the processes that use several devices.
  std::map<timeline::TaskId, std::vector<uint32_t>> devices_by_process_;
  std::map<QueueKey, Queue> queues_;
};

}  // namespace weave::analysis
