// The chain of host work and GPU work that decided how long the run took.
//
// A replay notes what each event had to wait for. Following that back from the last work gives the
// longest path through the dependency graph.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/activities.h"
#include "analysis/moment.h"
#include "timeline/spill_list.h"
#include "timeline/trace.h"

namespace weave::analysis {

struct CriticalPath {
  // These add up to the run.
  uint64_t host_ns = 0, kernel_ns = 0, copy_ns = 0, collective_ns = 0;
  uint64_t latency_ns = 0;  // From when work could have started until it did.
  // The part of latency_ns before work whose launch is not recorded. It may well be the host's.
  uint64_t unknown_latency_ns = 0;
  std::vector<Activity> activities;
  bool is_sampled = false;  // The host's activities are estimated from a part of its time.
};

// One stretch of the path. It is either a thread's time, or a GPU slice with the wait before it.
struct PathPiece {
  timeline::Interval time = {};
  timeline::TaskId tid = 0;
  const timeline::GpuSlice* work = nullptr;

  bool operator<(const PathPiece& other) const { return time < other.time; }
};

class PathLog {
 public:
  // Each returns a link that takes over from `decider` at that one's time.
  PathLink add_work(const Moment& decider, size_t slice_index) {
    return {decider.time, store(decider.path), static_cast<uint32_t>(slice_index)};
  }
  PathLink add_thread(const Moment& decider, timeline::TaskId tid) {
    return {decider.time, store(decider.path), tid | kThreadBit};
  }

  // Follows the path back from `end` until `start`. Nothing may be added afterwards.
  CriticalPath trace_back(Analyses& analyses, const Moment& end, uint64_t start);

 private:
  // A link's owner is an index into Trace::gpu_slices, or a tid with this bit, which no tid has.
  static constexpr uint32_t kThreadBit = 1U << 31;

  // A link is stored only once another follows it. One thread often decides many launches in a row.
  uint32_t store(const PathLink& link) {
    if (link.owner == PathLink::kNone) return PathLink::kNone;
    if (link == latest_) return count_ - 1;
    links_.add(latest_ = link);
    return count_++;
  }

  timeline::SpillList<PathLink, 1 << 16> links_;
  PathLink latest_;
  uint32_t count_ = 0;
};

}  // namespace weave::analysis
