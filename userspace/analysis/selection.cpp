#include "analysis/selection.h"

#include <map>
#include <optional>
#include <string_view>

#include "analysis/name_filter.h"
#include "base/error.h"
#include "base/glob.h"
#include "base/strings.h"

namespace weave::analysis {
namespace {

using timeline::TaskId;

bool contains(const std::vector<uint32_t>& numbers, uint32_t number) {
  return std::find(numbers.begin(), numbers.end(), number) != numbers.end();
}

// The index of the first interval that ends after `time`. The intervals must be united.
size_t first_after(const std::vector<Interval>& intervals, uint64_t time) {
  const auto found = std::partition_point(intervals.begin(), intervals.end(),
                                          [&](const Interval& one) { return one.end <= time; });
  return static_cast<size_t>(found - intervals.begin());
}

// The index of the interval that holds `time`, if there is one. The intervals must be united.
std::optional<size_t> find_interval(const std::vector<Interval>& intervals, uint64_t time) {
  const size_t index = first_after(intervals, time);
  if (index == intervals.size() || intervals[index].start > time) return std::nullopt;
  return index;
}

bool has_trace_of_process(const timeline::Trace& trace, uint32_t pid) {
  for (const auto& [tid, name] : trace.thread_names) {
    if (trace.local_id(tid) == pid) return true;
  }
  for (const timeline::Input& input : trace.inputs) {
    for (const TaskId known : input.pids) {
      if (trace.local_id(known) == pid) return true;
    }
  }
  for (const timeline::Series& series : trace.series) {
    if (series.of_process && series.device == pid) return true;
  }
  return false;
}

}  // namespace

void unite(std::vector<Interval>& intervals) {
  std::sort(intervals.begin(), intervals.end());
  std::vector<Interval> united;
  for (const Interval& next : intervals) {
    if (united.empty() || united.back().end < next.start) united.push_back(next);
    united.back().end = std::max(united.back().end, next.end);
  }
  intervals.swap(united);
}

// The times in which each process was inside a range that --range names.
struct Selection::Ranges {
  std::map<TaskId, std::vector<Interval>> by_process;

  // The index of the process's interval that holds `time`, if there is one.
  std::optional<size_t> find(TaskId pid, uint64_t time) const {
    const auto intervals = by_process.find(pid);
    return intervals != by_process.end() ? find_interval(intervals->second, time) : std::nullopt;
  }
};

Selection::Selection(const timeline::Trace& trace, const Filters& filters)
    : trace_(trace), pids_(filters.pids), gpus_(filters.gpus), windows_(1, time_) {
  select_gpus();
  for (const uint32_t pid : pids_) {
    if (!has_trace_of_process(trace, pid))
      throw Error("--pid: the recording has no process {}", pid);
  }
  const bool has_dump = std::ranges::any_of(
      trace.inputs, [](const timeline::Input& input) { return input.dump_window.has_value(); });
  if (has_dump || !filters.time.is_all()) select_time(filters.time);
  if (!trace.between_windows.empty()) leave_out(trace.between_windows);
  if (!filters.ranges.empty()) select_ranges(filters.ranges);
}

Selection::~Selection() = default;

void Selection::select_gpus() {
  std::vector<uint32_t> known;
  for (const timeline::TraceDevice& device : trace_.devices) {
    known.push_back(device.id);
    has_device_.push_back(gpus_.empty() || contains(gpus_, device.id));
  }
  for (const uint32_t gpu : gpus_) {
    if (!contains(known, gpu)) throw Error("--gpu: the recording has no GPU {}", gpu);
  }
  for (size_t slot = 0; slot < trace_.slot_pids.size(); ++slot) {
    if (has_device_[trace_.slot_devices[slot]]) gpu_users_.insert(trace_.slot_pids[slot]);
  }
}

void Selection::select_time(const TimeWindow& window) {
  const Interval whole = trace_.covered_time();
  const auto [first, last] = window.within({whole.start, whole.end}, trace_.perf_clock_offset);
  if (first > std::min(last, whole.end) || last < whole.start) {
    throw Error(
        "--time: the recording runs from {:.6f} to {:.6f}; write +SECONDS to count from its start",
        static_cast<double>(whole.start - trace_.perf_clock_offset) / 1e9,
        static_cast<double>(whole.end - trace_.perf_clock_offset) / 1e9);
  }
  // An interval leaves out its end, but a window up to the end of the trace must hold the last
  // event.
  time_ = {std::max(first, whole.start), last >= whole.end ? whole.end + 1 : last};
  windows_[0] = time_;
  is_all_time_ = false;
}

// The times must be in order.
void Selection::leave_out(const std::vector<Interval>& times) {
  std::vector<Interval> windows;
  const auto keep = [&](const Interval& part) {
    if (part.start < part.end) windows.push_back(part);
  };
  uint64_t start = 0;
  for (const Interval& time : times) {
    clip(start, time.start, keep);
    start = time.end;
  }
  clip(start, UINT64_MAX, keep);
  windows_.swap(windows);
  is_all_time_ = false;
}

// GPU work usually ends after the range that launched it. So the time that a range selects runs
// from its start until both it and all the work that was launched inside it have ended.
void Selection::select_ranges(const std::vector<std::string>& globs) {
  NameFilter is_named(trace_.names, [&](const std::string& name) {
    for (const std::string& glob : globs) {
      if (matches_glob(glob, name)) return true;
    }
    return false;
  });
  ranges_ = std::make_unique<Ranges>();
  for (const timeline::ThreadSlice& range : trace_.ranges) {
    if (is_named.accepts(range.name) && has_process(range.pid))
      ranges_->by_process[range.pid].push_back({range.start, range.end});
  }
  if (ranges_->by_process.empty())
    throw Error("--range: the recording has no range named {}", join(globs, " or "));
  for (auto& [pid, intervals] : ranges_->by_process) unite(intervals);

  std::map<TaskId, std::vector<Interval>> extended = ranges_->by_process;
  for (const timeline::GpuSlice& slice : trace_.gpu_slices) {
    const timeline::ThreadSlice* launch = trace_.launch_of(slice);
    if (launch == nullptr) continue;
    if (const std::optional<size_t> index = ranges_->find(slice.pid, launch->start)) {
      uint64_t& end = extended[slice.pid][*index].end;
      end = std::max(end, slice.end);
    }
  }

  std::vector<Interval> windows;
  for (const auto& [pid, intervals] : extended) {
    for (const Interval& time : intervals)
      clip(time.start, time.end, [&](const Interval& part) { windows.push_back(part); });
  }
  unite(windows);
  windows_.swap(windows);
  is_all_time_ = false;
}

bool Selection::is_listed_process(TaskId pid) const {
  return contains(pids_, trace_.local_id(pid));
}

bool Selection::is_in_window(uint64_t time) const {
  return find_interval(windows_, time).has_value();
}

size_t Selection::first_window_after(uint64_t time) const { return first_after(windows_, time); }

uint64_t Selection::overlap_with_windows(uint64_t start, uint64_t end) const {
  uint64_t ns = 0;
  clip(start, end, [&](Interval part) { ns += part.end - part.start; });
  return ns;
}

bool Selection::is_launched_in_range(const timeline::GpuSlice& slice) const {
  // A slice whose launch was not recorded goes by its own start.
  const timeline::ThreadSlice* launch = trace_.launch_of(slice);
  return ranges_->find(slice.pid, launch != nullptr ? launch->start : slice.start).has_value();
}

// --pid applies to the series of processes, and --gpu to those of single GPUs. The rest are kept.
bool Selection::has_series(const timeline::Series& series) const {
  if (series.of_process) return has_process(series.device.value_or(0));
  constexpr std::string_view kPrefix = "gpu";
  if (gpus_.empty() || !series.instance.starts_with(kPrefix)) return true;
  const auto gpu = to_number<uint32_t>(std::string_view(series.instance).substr(kPrefix.size()));
  return !gpu || contains(gpus_, *gpu);
}

Interval Selection::extent() const {
  if (windows_.empty()) return {trace_.extent.start, trace_.extent.start};
  const uint64_t start = std::max(windows_.front().start, trace_.extent.start);
  return {start, std::max(start, std::min(windows_.back().end, trace_.extent.end))};
}

}  // namespace weave::analysis
