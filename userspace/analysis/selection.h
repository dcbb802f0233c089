// The part of a trace that --time, --pid, --gpu and --range leave.
#pragma once

#include "analysis/time_window.h"
#include "base/words.h"
#include "timeline/trace.h"

namespace weave::analysis {

using timeline::Interval;

struct Filters {
  TimeWindow time;
  std::vector<uint32_t> pids, gpus;
  Words ranges;  // Globs.
};

class Selection {
 public:
  // Throws Error if a filter names something that the trace lacks.
  Selection(const timeline::Trace& trace, const Filters& filters);

  const std::vector<Interval>& windows() const { return windows_; }
  bool is_all_time() const { return all_time_; }

  bool has_process(uint32_t pid) const {
    return pids_.empty() || std::ranges::count(pids_, timeline::shown_id(pid)) != 0;
  }
  bool has_series(const timeline::Series& series) const;
  // Whether it can make its device busy.
  bool has_owner(const timeline::Work& work) const {
    return devices_[trace_.device_of(work)] && has_process(work.pid);
  }
  // Whether it is counted: it starts in the time, and was launched in a range.
  bool has(const timeline::Work& work) const;
  bool has(const timeline::Span& span) const {
    return has_process(span.pid) && has_time(span.start);
  }
  bool has_time(uint64_t time) const { return all_time_ || holds(windows_, time); }

  // Calls visit(part) for each part of [start, end) that is selected.
  template <class Visit>
  void clip(uint64_t start, uint64_t end, Visit visit) const {
    auto window = all_time_ ? windows_.begin()
                            : std::ranges::upper_bound(windows_, start, {}, &Interval::end);
    for (; window != windows_.end() && window->start < end && start < end; ++window)
      visit(Interval{std::max(start, window->start), std::min(end, window->end)});
  }
  uint64_t overlap(uint64_t start, uint64_t end) const {
    uint64_t sum = 0;
    clip(start, end, [&](Interval part) { sum += part.end - part.start; });
    return sum;
  }

  // The first selected instant and the last.
  Interval extent() const;

 private:
  static bool holds(const std::vector<Interval>& intervals, uint64_t time);
  void select_ranges(const Words& globs);

  const timeline::Trace& trace_;
  std::vector<uint32_t> pids_, gpus_;
  std::vector<bool> devices_;
  Interval time_ = {0, UINT64_MAX};
  std::vector<Interval> windows_ = {time_};
  std::map<uint32_t, std::vector<Interval>> ranges_;  // By pid.
  bool all_time_ = true;
};

// Sorts them, and joins those that touch.
void unite(std::vector<Interval>& intervals);

}  // namespace weave::analysis
