// Tells which of a file's times are impossible. A profiler that fails to time an event writes 0, or
// leaves garbage, and one such event would make the run decades long.
//
// The events' starts fall into clusters, with over an hour between one and the next. The largest
// cluster is the run. Another is part of it too if it is over half as large, if it has all the GPU
// work, or if it is within a thousand times the run's length.
#pragma once

#include <cstdint>

#include "base/flat_map.h"

namespace weave::importers {

class TimeBounds {
 public:
  void add(uint64_t start, bool is_gpu_work);
  // Call this after the last add().
  void settle();

  bool is_empty() const { return buckets_.entries().empty(); }
  uint64_t first_start() const { return first_start_; }
  uint64_t last_start() const { return last_start_; }
  bool allows(uint64_t start, uint64_t end) const {
    return start >= first_start_ && start <= last_start_ && end <= last_end_;
  }

 private:
  struct Cluster {
    uint64_t first = UINT64_MAX, last = 0;
    uint64_t events = 0, gpu_events = 0;

    void add(const Cluster& other);
  };

  std::vector<Cluster> find_clusters() const;

  FlatMap<Cluster> buckets_;  // The time 0 has one of its own, and the others are about a minute.
  uint64_t first_start_ = 0, last_start_ = UINT64_MAX, last_end_ = UINT64_MAX;
};

}  // namespace weave::importers
