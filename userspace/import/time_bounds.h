// Tells which of a file's times are impossible. A profiler that fails to time an event writes 0, or
// leaves garbage, and one such event would make the run decades long.
//
// The events' starts fall into clusters, with a long silence between one and the next. The largest
// cluster is the run, and is_part_of_run() in the source file says which others belong to it.
#pragma once

#include <cstdint>

#include "base/flat_map.h"

namespace weave::importers {

struct TimeCluster {
  uint64_t first = UINT64_MAX, last = 0;
  uint64_t host_events = 0, gpu_events = 0;

  uint64_t events() const { return host_events + gpu_events; }
  void add(const TimeCluster& other);
};

class TimeBounds {
 public:
  void add(uint64_t start, uint64_t end, bool is_gpu_work);
  // Call this after the last add().
  void settle();
  // A small file cannot outvote its own bad times. So if another file of the input shows that the
  // clock had long been running, this one's first minute is impossible too.
  void learn_from(const TimeBounds& other);

  bool is_empty() const { return buckets_.entries().empty(); }
  uint64_t first_start() const { return first_start_; }
  uint64_t last_start() const { return last_start_; }
  bool allows(uint64_t start, uint64_t end) const {
    return start >= first_start_ && start <= last_start_ && end <= last_end_;
  }

 private:
  std::vector<TimeCluster> find_clusters() const;

  TimeCluster at_zero_;
  FlatMap<TimeCluster> buckets_;  // Each is of about a minute. They leave out the time 0.
  uint64_t latest_host_end_ = 0, latest_gpu_end_ = 0;
  uint64_t first_start_ = 0, last_start_ = UINT64_MAX, last_end_ = UINT64_MAX;
};

}  // namespace weave::importers
