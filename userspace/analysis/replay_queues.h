// The GPU's side of one process in a replay: when its latest operations end.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "analysis/moment.h"
#include "base/flat_map.h"
#include "timeline/trace.h"

namespace weave::analysis {

// Where the ranks of one collective meet. Its data moves once the last of them has arrived.
struct Meeting {
  uint32_t arrived = 0;
  Moment last_arrival = {.shift = -kForever};
  Lanes factors;

  void arrive(const Moment& start, const Lanes& left_out);
};

class ReplayedQueues {
 public:
  struct Work {
    const timeline::GpuSlice* slice = nullptr;
    Moment own_end;
    std::shared_ptr<Meeting> meeting;  // Only a collective of several ranks has one.

    // Ask only once the recorded end has passed, so that all the ranks before it have arrived.
    Moment end() const { return meeting == nullptr ? own_end : end_of_collective(); }
    Moment end_of_collective() const;
  };

  // What an event waits for has mostly ended just before it, so a queue's last few are enough.
  class Queue {
   public:
    Work& add(const timeline::GpuSlice& slice);
    size_t size() const { return works_.size(); }
    const Work& newest(size_t age = 0) const { return works_[(count_ - 1 - age) % kLength]; }
    // These return null if there is none.
    const Work* last_ended_by(uint64_t time) const;
    const Work* at(const timeline::QueuePoint& point) const;

    uint32_t agent = 0, id = 0;

   private:
    static constexpr size_t kLength = 32;
    std::vector<Work> works_;
    size_t count_ = 0;
  };

  // Also makes it the first of recent().
  Queue& use(uint32_t agent, uint32_t id);
  // The queues that were used last. A server may have thousands, most of them long idle.
  std::span<Queue* const> recent() const { return recent_; }

  // These look in all the recent queues, and return null if there is none.
  const Work* last_ended_by(uint64_t time, const Queue* except = nullptr) const;
  const Work* at(const timeline::QueuePoint& point) const;

 private:
  std::deque<Queue> queues_;
  FlatMap<Queue*> by_id_;
  std::vector<Queue*> recent_;
};

}  // namespace weave::analysis
