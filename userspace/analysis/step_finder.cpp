#include "analysis/step_finder.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "analysis/call_roles.h"
#include "analysis/kernel_pattern.h"
#include "analysis/ranks.h"
#include "analysis/selection.h"
#include "base/error.h"
#include "base/flat_map.h"
#include "base/glob.h"
#include "base/interner.h"
#include "base/step_names.h"

namespace weave::analysis {
namespace {

using timeline::TaskId;
using timeline::ThreadSlice;

constexpr const char* kProfilerStep = "ProfilerStep";
constexpr uint64_t kFewestRepeats = 3;

// A host that never waits can be many steps ahead of its GPU, and then its ranges say nothing about
// the job's speed. In that case each step is made to end when the work that it launched does.
void follow_the_gpu(const timeline::Trace& trace, StepTimes& steps) {
  std::vector<Interval>& times = steps.times;
  if (times.empty()) return;
  std::vector<uint64_t> work_ends(times.size());
  for (const timeline::GpuSlice& slice : trace.gpu_slices) {
    const ThreadSlice* launch = slice.pid == steps.pid ? trace.launch_of(slice) : nullptr;
    if (launch == nullptr) continue;
    const auto step = std::ranges::upper_bound(times, launch->start, {}, &Interval::end);
    if (step == times.end() || launch->start < step->start) continue;
    uint64_t& end = work_ends[static_cast<size_t>(step - times.begin())];
    end = std::max(end, slice.end);
  }
  const uint64_t host_ns = times.back().end - times.front().start;
  if (std::ranges::max(work_ends) <= times.back().end + host_ns / 10) return;
  uint64_t previous_end = 0;
  for (size_t i = 0; i < times.size(); ++i) {
    times[i].start = std::max(times[i].start, previous_end);
    previous_end = times[i].end = std::max({times[i].start, times[i].end, work_ends[i]});
  }
}

// All of one thread's ranges that have one name, apart from its number. Any that lies inside
// another of them is left out.
struct RangeGroup {
  uint32_t name = 0;  // An id in RangeGroups::names.
  TaskId pid = 0, tid = 0;
  uint64_t count = 0, total_ns = 0;
  uint64_t start = 0, end = 0;
};

class RangeGroups {
 public:
  // With a glob, all the ranges that it fits form one group for each thread.
  RangeGroups(const timeline::Trace& trace, std::span<const ThreadSlice> ranges,
              const Selection& selection, const std::string& glob)
      : trace_(trace), ranges_(ranges), selection_(selection), glob_(glob) {
    for (const ThreadSlice& range : ranges) {
      const std::optional<uint32_t> name = group_name_of(range);
      if (!name) continue;
      RangeGroup& group = groups_[{range.tid, *name}];
      if (group.count == 0) group = {*name, range.pid, range.tid, 0, 0, range.start, 0};
      if (range.start < group.end) continue;
      ++group.count;
      group.total_ns += range.end - range.start;
      group.end = range.end;
    }
  }

  const std::string& name_of(const RangeGroup& group) const { return names_.text(group.name); }

  // Returns the group with the highest score among those of the first rank that has any score.
  template <class ScoreOf>
  const RangeGroup* best(ScoreOf score_of) const {
    const RangeGroup* best = nullptr;
    std::pair<int64_t, uint64_t> best_key = {INT64_MIN, 0};
    for (const auto& [key, group] : groups_.entries()) {
      const int64_t rank = rank_of(trace_, group.pid);
      const std::pair<int64_t, uint64_t> group_key = {-rank, score_of(group)};
      if (group_key.second == 0 || group_key <= best_key) continue;
      best = &group;
      best_key = group_key;
    }
    return best;
  }

  StepTimes steps_of(const RangeGroup& group, StepSource source) {
    StepTimes steps = {
        .name = name_of(group), .source = source, .pid = group.pid, .tid = group.tid, .times = {}};
    for (const ThreadSlice& range :
         timeline::equal_range_by(ranges_, group.tid, &ThreadSlice::tid)) {
      if (group_name_of(range) != group.name) continue;
      if (!steps.times.empty()) {
        Interval& previous = steps.times.back();
        if (range.start < previous.end) continue;
        if (selection_.overlap(previous.end, range.start) == range.start - previous.end)
          previous.end = range.start;
      }
      steps.times.push_back({range.start, range.end});
    }
    // A mark, or a range that is a small part of its step, does not tell when the last step ends.
    if (2 * group.total_ns < group.end - group.start) steps.times.pop_back();
    std::erase_if(steps.times, [](const Interval& time) { return time.start == time.end; });
    follow_the_gpu(trace_, steps);
    return steps;
  }

 private:
  std::optional<uint32_t> group_name_of(const ThreadSlice& range) {
    constexpr uint32_t kLeftOut = UINT32_MAX;
    if (!selection_.has(range) || !selection_.has_gpu_of(range.pid)) return std::nullopt;
    uint32_t& id_plus_one = group_names_[{range.name, 0}];
    if (id_plus_one == 0) {
      const std::string& name = trace_.names.text(range.name);
      const std::string bare = without_number(name);
      if (glob_.empty()) {
        id_plus_one = names_.id(bare) + 1;
      } else {
        const bool fits = matches_glob(glob_, name) || matches_glob(glob_, bare);
        id_plus_one = fits ? names_.id(glob_) + 1 : kLeftOut;
      }
    }
    return id_plus_one != kLeftOut ? std::optional(id_plus_one - 1) : std::nullopt;
  }

  const timeline::Trace& trace_;
  std::span<const ThreadSlice> ranges_;
  const Selection& selection_;
  const std::string& glob_;
  Interner names_;
  FlatMap<uint32_t> group_names_;  // By the id of the range's own name.
  FlatMap<RangeGroup> groups_;
};

uint64_t gpu_span_of(const timeline::Trace& trace, const Selection& selection) {
  if (trace.gpu_slices.empty()) return 0;
  return selection.overlap(trace.gpu_slices.front().start, trace.gpu_slices.back().start);
}

// A range is taken for the step if it repeats, and fills most of a time that is much of the run.
// One that is named like a step need only repeat, and is preferred.
StepTimes from_repeated_range(const timeline::Trace& trace, const Selection& selection) {
  const std::string any_name;
  RangeGroups groups(trace, trace.ranges, selection, any_name);
  const uint64_t run_ns = gpu_span_of(trace, selection);
  const auto of_profiler = [&](const RangeGroup& group) {
    return groups.name_of(group) == kProfilerStep ? group.total_ns : 0;
  };
  const auto named_like_step = [&](const RangeGroup& group) {
    const bool fits =
        group.count >= kFewestRepeats && !is_range_of_a_library(groups.name_of(group));
    return fits && is_named_as_step(groups.name_of(group)) ? group.total_ns : 0;
  };
  const auto fills_the_run = [&](const RangeGroup& group) {
    const uint64_t extent_ns = group.end - group.start;
    const bool fits = group.count >= kFewestRepeats && 2 * group.total_ns >= extent_ns &&
                      4 * extent_ns >= run_ns && !is_range_of_a_library(groups.name_of(group));
    return fits ? group.total_ns : 0;
  };
  const RangeGroup* group = groups.best(of_profiler);
  if (group == nullptr) group = groups.best(named_like_step);
  if (group == nullptr) group = groups.best(fills_the_run);
  return group != nullptr ? groups.steps_of(*group, StepSource::kRange) : StepTimes();
}

StepTimes from_name(const timeline::Trace& trace, const Selection& selection,
                    const CallRoles& roles, const std::string& glob) {
  for (const auto& [slices, source] :
       {std::pair(trace.ranges, StepSource::kRange), std::pair(trace.marks, StepSource::kMark),
        std::pair(trace.modules, StepSource::kRange),
        std::pair(trace.operators, StepSource::kRange)}) {
    RangeGroups groups(trace, slices, selection, glob);
    if (const RangeGroup* group = groups.best([](const RangeGroup& one) { return one.count; }))
      return groups.steps_of(*group, source);
  }
  StepTimes steps = steps_from_kernel(trace, selection, roles, glob);
  if (steps.times.empty())
    throw Error("--step: the recording has no range, mark or repeated kernel named {}", glob);
  return steps;
}

}  // namespace

StepTimes find_steps(const timeline::Trace& trace, const Selection& selection,
                     const CallRoles& roles, const std::string& glob) {
  StepTimes steps = glob.empty() ? from_repeated_range(trace, selection)
                                 : from_name(trace, selection, roles, glob);
  if (steps.times.empty() && glob.empty()) steps = steps_from_pattern(trace, selection, roles);
  const auto work = std::ranges::find_if(trace.gpu_slices, [&](const timeline::GpuSlice& slice) {
    return slice.pid == steps.pid && selection.has_owner(slice);
  });
  if (work != trace.gpu_slices.end()) steps.device = trace.device_of(*work);
  return steps;
}

}  // namespace weave::analysis
