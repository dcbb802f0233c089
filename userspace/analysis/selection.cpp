#include "analysis/selection.h"

#include "sources/counter_pattern.h"

namespace weave::analysis {

void unite(std::vector<Interval>& intervals) {
  std::ranges::sort(intervals);
  std::vector<Interval> united;
  for (const Interval& next : intervals) {
    if (united.empty() || united.back().end < next.start) united.push_back(next);
    united.back().end = std::max(united.back().end, next.end);
  }
  intervals = std::move(united);
}

Selection::Selection(const timeline::Trace& trace, const Filters& filters)
    : trace_(trace), pids_(filters.pids), gpus_(filters.gpus) {
  for (const timeline::TraceDevice& device : trace.devices)
    devices_.push_back(gpus_.empty() || std::ranges::count(gpus_, device.id) != 0);
  for (const uint32_t gpu : gpus_) {
    if (std::ranges::count(trace.devices, gpu, &timeline::TraceDevice::id) == 0)
      throw Error("--gpu: the recording has no GPU {}", gpu);
  }
  for (const uint32_t pid : pids_) {
    const auto is_it = [&](uint32_t id) { return timeline::shown_id(id) == pid; };
    if (std::ranges::none_of(trace.thread_names,
                             [&](const auto& thread) { return is_it(thread.first); }) &&
        std::ranges::none_of(
            trace.inputs,
            [&](const auto& input) { return std::ranges::any_of(input.pids, is_it); }) &&
        std::ranges::none_of(trace.series, [&](const auto& series) {
          return series.of_process && series.device == pid;
        })) {
      throw Error("--pid: the recording has no process {}", pid);
    }
  }
  if (!filters.time.is_all()) {
    const TimeWindow::Span span =
        filters.time.within({trace.extent.start, trace.extent.end}, trace.perf_clock_offset);
    if (span.first > std::min(span.last, trace.extent.end) || span.last < trace.extent.start) {
      throw Error(
          "--time: the recording runs from {:.6f} to {:.6f}; write +SECONDS to count from its "
          "start",
          static_cast<double>(trace.extent.start - trace.perf_clock_offset) / 1e9,
          static_cast<double>(trace.extent.end - trace.perf_clock_offset) / 1e9);
    }
    windows_ = {time_ = {span.first, span.last + (span.last >= trace.extent.end ? 1 : 0)}};
    all_time_ = false;
  }
  if (!filters.ranges.empty()) select_ranges(filters.ranges);
}

// A range's time reaches to the end of the work that was launched in it.
void Selection::select_ranges(const Words& globs) {
  std::map<uint32_t, bool> matches;
  for (const timeline::Span& range : trace_.ranges) {
    const auto [match, is_new] = matches.try_emplace(range.name);
    if (is_new)
      match->second = std::ranges::any_of(globs, [&](const std::string& glob) {
        return sources::matches_glob(glob, trace_.names.text(range.name));
      });
    if (match->second && has_process(range.pid))
      ranges_[range.pid].push_back({range.start, range.end});
  }
  if (ranges_.empty())
    throw Error("--range: the recording has no range named {}", join(globs, " or "));

  std::map<uint32_t, std::vector<Interval>> reaches;
  for (auto& [pid, intervals] : ranges_) {
    unite(intervals);
    reaches[pid] = intervals;
  }
  for (const timeline::Work& work : trace_.works) {
    const timeline::Span* call = trace_.launch_of(work);
    const auto own = ranges_.find(work.pid);
    if (call == nullptr || own == ranges_.end() || !holds(own->second, call->start)) continue;
    const auto index = std::ranges::upper_bound(own->second, call->start, {}, &Interval::end) -
                       own->second.begin();
    uint64_t& end = reaches[work.pid][static_cast<size_t>(index)].end;
    end = std::max(end, work.end);
  }
  std::vector<Interval> windows;
  for (const auto& [pid, intervals] : reaches) {
    for (const Interval& reach : intervals)
      clip(reach.start, reach.end, [&](Interval part) { windows.push_back(part); });
  }
  unite(windows_ = windows);
  all_time_ = false;
}

bool Selection::holds(const std::vector<Interval>& intervals, uint64_t time) {
  const auto found = std::ranges::upper_bound(intervals, time, {}, &Interval::end);
  return found != intervals.end() && found->start <= time;
}

bool Selection::has(const timeline::Work& work) const {
  if (!has_owner(work) || work.start < time_.start || work.start >= time_.end) return false;
  if (ranges_.empty()) return true;
  const timeline::Span* call = trace_.launch_of(work);
  const auto own = ranges_.find(work.pid);
  return own != ranges_.end() && holds(own->second, call != nullptr ? call->start : work.start);
}

bool Selection::has_series(const timeline::Series& series) const {
  if (series.of_process) return has_process(series.device.value_or(0));
  const auto gpu = series.instance.starts_with("gpu")
                       ? to_number<uint32_t>(series.instance.substr(3))
                       : std::nullopt;
  return !gpu || gpus_.empty() || std::ranges::count(gpus_, *gpu) != 0;
}

Interval Selection::extent() const {
  if (windows_.empty()) return {trace_.extent.start, trace_.extent.start};
  const uint64_t start = std::max(windows_.front().start, trace_.extent.start);
  return {start, std::max(start, std::min(windows_.back().end, trace_.extent.end))};
}

}  // namespace weave::analysis
