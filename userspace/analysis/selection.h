// The part of a trace that --time, --pid, --gpu and --range select.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "analysis/options.h"
#include "timeline/trace.h"

namespace weave::analysis {

using timeline::Interval;
using timeline::StackId;

// The tests below run once for each record, so their common case of no filter is inline.
class Selection {
 public:
  // Throws Error if a filter names something that the trace does not have.
  Selection(const timeline::Trace& trace, const Filters& filters);
  ~Selection();

  // The selected times, in order. They do not overlap.
  const std::vector<Interval>& windows() const { return windows_; }
  bool is_all_time() const { return is_all_time_; }
  // From the first selected instant of the trace to the last.
  Interval extent() const;

  bool has_time(uint64_t time) const { return is_all_time_ || is_in_window(time); }
  bool has_process(timeline::TaskId pid) const { return pids_.empty() || is_listed_process(pid); }
  // Whether the process is selected and, with --gpu, uses a selected GPU.
  bool has_gpu_of(timeline::TaskId pid) const {
    return has_process(pid) && (gpus_.empty() || gpu_users_.contains(pid));
  }
  bool has_series(const timeline::Series& series) const;

  // Whether the slice's GPU and process are selected. Such a slice makes its GPU busy during any
  // selected time that it overlaps, even if has() is false for it.
  bool has_owner(const timeline::GpuSlice& slice) const {
    return has_device_[trace_.device_of(slice)] && has_process(slice.pid);
  }
  // Whether the slice is counted and listed. Its owner must be selected, it must start within
  // --time, and it must have been launched inside a selected range.
  bool has(const timeline::GpuSlice& slice) const {
    return has_owner(slice) && slice.start >= time_.start && slice.start < time_.end &&
           (ranges_ == nullptr || is_launched_in_range(slice));
  }
  bool has(const timeline::ThreadSlice& slice) const {
    return has_process(slice.pid) && has_time(slice.start);
  }

  // Calls visit(part) for each selected part of the time from `start` up to `end`.
  template <class Visit>
  void clip(uint64_t start, uint64_t end, Visit visit) const {
    if (start >= end) return;
    for (size_t i = is_all_time_ ? 0 : first_window_after(start);
         i < windows_.size() && windows_[i].start < end; ++i)
      visit(Interval{std::max(start, windows_[i].start), std::min(end, windows_[i].end)});
  }
  // How much of the time from `start` up to `end` is selected.
  uint64_t overlap(uint64_t start, uint64_t end) const {
    if (is_all_time_) return start < end ? end - start : 0;
    return overlap_with_windows(start, end);
  }

 private:
  struct Ranges;

  void select_gpus();
  void select_time(const TimeWindow& window);
  void leave_out(const std::vector<Interval>& times);
  void select_ranges(const std::vector<std::string>& globs);

  bool is_listed_process(timeline::TaskId pid) const;
  bool is_launched_in_range(const timeline::GpuSlice& slice) const;
  bool is_in_window(uint64_t time) const;
  size_t first_window_after(uint64_t time) const;
  uint64_t overlap_with_windows(uint64_t start, uint64_t end) const;

  const timeline::Trace& trace_;
  std::vector<uint32_t> pids_, gpus_;
  std::set<timeline::TaskId> gpu_users_;  // The processes that use a selected GPU.
  std::vector<bool> has_device_;          // By the index into Trace::devices.
  Interval time_ = {0, UINT64_MAX};       // What --time alone selects.
  std::vector<Interval> windows_;         // What --time and --range select together.
  bool is_all_time_ = true;
  std::unique_ptr<Ranges> ranges_;  // It is null without --range.
};

// Sorts the intervals, and joins those that overlap or touch.
void unite(std::vector<Interval>& intervals);

}  // namespace weave::analysis
