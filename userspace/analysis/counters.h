#pragma once

#include "analysis/report.h"
#include "base/spill_sorter.h"

namespace weave::analysis {

class CounterAnalysis {
 public:
  void add(const timeline::CounterPoint& point) { points_.add({point}); }
  std::vector<Counter> finish(timeline::Recording& recording);

 private:
  // A gap starts at the time of the last reading, and so must sort after it.
  struct Point : timeline::CounterPoint {
    bool operator<(const Point& other) const {
      return std::tie(time, kind) < std::tie(other.time, other.kind);
    }
  };

  SpillSorter<Point> points_;
};

}  // namespace weave::analysis
