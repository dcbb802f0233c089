// The times that each thread spent in certain ranges, operators or modules.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/name_filter.h"
#include "analysis/selection.h"
#include "timeline/trace.h"

namespace weave::analysis {

class ThreadTimes {
 public:
  // Takes those whose name passes the test.
  template <class Test>
  ThreadTimes(const timeline::Trace& trace, Test test) {
    NameFilter names(trace.names, test);
    for (const auto slices : {trace.ranges, trace.operators, trace.modules}) {
      for (const timeline::ThreadSlice& slice : slices) {
        if (!names.accepts(slice.name)) continue;
        if (by_thread_.empty()) first_name_ = slice.name;
        by_thread_[slice.tid].push_back({slice.start, slice.end});
      }
    }
    for (auto& [tid, times] : by_thread_) unite(times);
  }

  bool empty() const { return by_thread_.empty(); }
  uint32_t first_name() const { return first_name_; }

  // The part of the time that lies inside, from 0 to 1.
  double share_of(timeline::TaskId tid, Interval time) const {
    const auto times = by_thread_.find(tid);
    if (times == by_thread_.end() || time.start >= time.end) return 0;
    uint64_t ns = 0;
    for (auto inside = std::ranges::upper_bound(times->second, time.start, {}, &Interval::end);
         inside != times->second.end() && inside->start < time.end; ++inside)
      ns += std::min(inside->end, time.end) - std::max(inside->start, time.start);
    return static_cast<double>(ns) / static_cast<double>(time.end - time.start);
  }
  bool has(timeline::TaskId tid, uint64_t time) const {
    return share_of(tid, {time, time + 1}) > 0;
  }

 private:
  std::map<timeline::TaskId, std::vector<Interval>> by_thread_;
  uint32_t first_name_ = 0;
};

}  // namespace weave::analysis
