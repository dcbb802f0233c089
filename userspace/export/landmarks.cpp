#include "export/landmarks.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/flat_map.h"

namespace weave::exporters {
namespace {

using analysis::Advice;
using analysis::IdleGap;
using analysis::IdleSlice;
using analysis::Rule;

constexpr size_t kLongGaps = 10;
constexpr size_t kDetailedOutliers = 10;

uint64_t length_of(Interval time) { return time.end - time.start; }

// The place that has the most of the advice's evidence, or null.
const analysis::Where* main_place(const Advice& advice) {
  const analysis::Where* largest = nullptr;
  for (const analysis::IdleCause& cause : advice.evidence) {
    if (!cause.where.empty() && (largest == nullptr || cause.where[0].ns > largest->ns))
      largest = cause.where.data();
  }
  return largest;
}

class LandmarkFinder {
 public:
  LandmarkFinder(analysis::Analyses& analyses, const analysis::Report& report,
                 const ShownGpus& gpus)
      : analyses_(analyses), trace_(analyses.trace), report_(report), gpus_(gpus) {
    for (const ShownGpu& gpu : gpus.gpus) devices_.insert(gpu.device);
    for (const Advice& advice : report.answers.advice) {
      if (const analysis::Where* place = main_place(advice)) worst_gaps_[place->function];
    }
  }

  Landmarks find() {
    analyses_.gaps.for_each([&](const IdleGap& gap) {
      if (devices_.contains(gap.device)) add_gap(gap);
    });
    for (const Advice& advice : report_.answers.advice)
      found_.advice.push_back(or_any(instance_of(advice)));
    if (report_.answers.straggler) found_.straggler = or_any(longest_wait_for_straggler());
    list_times();
    return std::move(found_);
  }

 private:
  // The gap in which a function that some advice names has the most time.
  struct WorstGap {
    uint64_t ns = 0;
    std::optional<Landmark> landmark;
    uint64_t ns_in_this_gap = 0;
  };

  // Returns null if no advice names the slice's function.
  WorstGap* worst_gap_of(const IdleSlice& slice) {
    std::optional<WorstGap*>& worst = worst_gaps_by_place_[{analyses_.where_id(slice), 0}];
    if (!worst) {
      const auto found = worst_gaps_.find(analyses_.where_name(slice));
      worst = found != worst_gaps_.end() ? &found->second : nullptr;
    }
    return *worst;
  }

  void add_gap(const IdleGap& gap) {
    const Landmark landmark = {.time = {gap.slices.front().start, gap.slices.back().end},
                               .what = "the worst gap",
                               .device = gap.device};
    uint64_t ns = 0;
    for (const IdleSlice& slice : gap.slices) {
      ns += slice.end - slice.start;
      if (WorstGap* worst = worst_gap_of(slice)) worst->ns_in_this_gap += slice.end - slice.start;
    }
    for (auto& [function, worst] : worst_gaps_) {
      if (worst.ns_in_this_gap > worst.ns)
        worst = {.ns = worst.ns_in_this_gap, .landmark = landmark};
      worst.ns_in_this_gap = 0;
    }

    std::vector<LongGap>& longest = found_.gaps;
    if (longest.size() == kLongGaps && ns <= longest.back().ns) return;
    if (longest.size() == kLongGaps) longest.pop_back();
    const auto shorter =
        std::ranges::find_if(longest, [&](const LongGap& other) { return other.ns < ns; });
    explain(gap, *longest.insert(shorter, {.landmark = landmark, .ns = ns}));
  }

  void explain(const IdleGap& gap, LongGap& long_gap) {
    std::map<CategoryId, uint64_t> by_cause;
    FlatMap<uint64_t> by_function;
    const IdleSlice* largest = gap.slices.data();
    uint64_t largest_ns = 0;
    for (const IdleSlice& slice : gap.slices) {
      by_cause[category_of(slice.cause)] += slice.end - slice.start;
      uint64_t& ns = by_function[{analyses_.where_id(slice), category_of(slice.cause)}];
      ns += slice.end - slice.start;
      if (ns <= largest_ns) continue;
      largest = &slice;
      largest_ns = ns;
    }
    for (const auto& [category, ns] : by_cause) long_gap.causes.push_back({category, ns});
    long_gap.largest = {
        .place = largest->range != analysis::kNoName
                     ? analysis::Place{.function = trace_.names.text(largest->range)}
                     : analyses_.code.place_of(largest->stack),
        .cause = largest->cause,
        .missing = largest->missing,
        .call = largest->call != analysis::kNoName ? trace_.names.text(largest->call) : "",
        .ns = largest_ns};
  }

  std::optional<Landmark> typical_step() const {
    const analysis::Steps& steps = report_.steps;
    const auto step = std::ranges::find(steps.list, steps.median_ns, &analysis::Step::ns);
    if (step == steps.list.end()) return std::nullopt;
    return Landmark{.time = {step->start, step->start + step->ns},
                    .what = "a typical step",
                    .lane = LaneKind::kSteps};
  }

  // The time from the first rank's start of a collective until the straggler's.
  std::optional<Landmark> longest_wait_for_straggler() const {
    std::optional<Landmark> longest;
    for (const analysis::CollectiveRow& collective : report_.collectives) {
      if (collective.last_rank != report_.answers.straggler.value().rank ||
          collective.skew_ns.value_or(0) <= (longest ? length_of(longest->time) : 0))
        continue;
      longest = {.time = {collective.start, collective.start + collective.skew_ns.value_or(0)},
                 .what = "the longest wait for it",
                 .device = gpus_.gpus.front().device};
    }
    return longest;
  }

  std::optional<Landmark> longest_collective() const {
    std::optional<Landmark> longest;
    for (const timeline::GpuSlice& slice : trace_.gpu_slices) {
      if (!analyses_.collective_kernels.has(slice) || !analyses_.selection.has(slice) ||
          !devices_.contains(trace_.device_of(slice)) ||
          (longest && slice.end - slice.start <= length_of(longest->time)))
        continue;
      longest = {.time = {slice.start, slice.end},
                 .what = "the longest collective",
                 .lane = LaneKind::kWork,
                 .device = trace_.device_of(slice)};
    }
    return longest;
  }

  std::optional<Landmark> longest_call(const std::string& name) const {
    std::set<timeline::TaskId> pids;
    for (size_t slot = 0; slot < trace_.slot_pids.size(); ++slot) {
      if (devices_.contains(trace_.slot_devices[slot])) pids.insert(trace_.slot_pids[slot]);
    }
    const uint32_t id = trace_.names.find(name);
    const Interval run = trace_.gpu_extent();
    std::optional<Landmark> longest;
    for (const timeline::ThreadSlice& call : trace_.calls) {
      if (call.name != id || call.end <= run.start || call.end > trace_.gpu_slices.back().start ||
          !analyses_.selection.has(call) || !pids.contains(call.pid) ||
          (longest && call.end - call.start <= length_of(longest->time)))
        continue;
      longest = {.time = {call.start, call.end},
                 .what = "the longest call",
                 .lane = LaneKind::kCalls,
                 .call = &call};
    }
    return longest;
  }

  std::optional<Landmark> instance_of(const Advice& advice) {
    const analysis::Where* place = main_place(advice);
    if (advice.rule == Rule::kStraggler) return longest_wait_for_straggler();
    if (advice.rule == Rule::kExposedCommunication) return longest_collective();
    if (advice.rule == Rule::kLaunchBound || place == nullptr) return std::nullopt;
    const bool is_about_calls =
        advice.rule == Rule::kNeedlessSync || advice.rule == Rule::kPageableCopy;
    if (is_about_calls && !place->calls.empty()) return longest_call(place->calls[0].name);
    return worst_gaps_[place->function].landmark;
  }

  // Some faults are spread thinly over the whole run, and any step shows them.
  std::optional<Landmark> or_any(const std::optional<Landmark>& instance) const {
    if (instance) return instance;
    if (std::optional<Landmark> step = typical_step()) return step;
    if (found_.gaps.empty()) return std::nullopt;
    Landmark longest = found_.gaps[0].landmark;
    longest.what = "the longest gap";
    return longest;
  }

  void list_times() {
    const auto add = [&](const std::optional<Landmark>& landmark) {
      if (landmark)
        found_.times.insert(found_.times.end(), {landmark->time.start, landmark->time.end});
    };
    for (const LongGap& gap : found_.gaps) add(gap.landmark);
    for (const std::optional<Landmark>& landmark : found_.advice) add(landmark);
    add(found_.straggler);
    add(typical_step());
    const std::vector<size_t> outliers = report_.steps.slowest_outliers();
    for (size_t i = 0; i < std::min(outliers.size(), kDetailedOutliers); ++i) {
      const analysis::Step& step = report_.steps.list[outliers[i]];
      add(Landmark{.time = {step.start, step.start + step.ns}});
    }
  }

  analysis::Analyses& analyses_;
  const timeline::Trace& trace_;
  const analysis::Report& report_;
  const ShownGpus& gpus_;
  std::set<uint32_t> devices_;
  std::map<std::string, WorstGap> worst_gaps_;  // By the function's name.
  FlatMap<std::optional<WorstGap*>> worst_gaps_by_place_;
  Landmarks found_;
};

}  // namespace

Landmarks find_landmarks(analysis::Analyses& analyses, const analysis::Report& report,
                         const ShownGpus& gpus) {
  return LandmarkFinder(analyses, report, gpus).find();
}

}  // namespace weave::exporters
