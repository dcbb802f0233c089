#include "analysis/steps.h"

#include <algorithm>

#include "analysis/analyses.h"
#include "analysis/sort_rows.h"

namespace weave::analysis {
namespace {

using timeline::GpuSlice;
using Naming = ActivitySummer::Naming;

// The nearest-rank method, as for all our percentiles. It reorders the values.
uint64_t percentile_of(std::vector<uint64_t>& values, size_t percent) {
  const size_t rank = std::max<size_t>((values.size() * percent + 99) / 100, 1);
  const auto place = values.begin() + static_cast<ptrdiff_t>(rank - 1);
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

uint64_t distance(uint64_t a, uint64_t b) { return std::max(a, b) - std::min(a, b); }

// An outlier takes half as long again as the median, and lies three times the distance between the
// quartiles above the upper one, which is Tukey's limit for "far out".
void set_figures(Steps& steps) {
  std::vector<uint64_t> lengths;
  lengths.reserve(steps.list.size());
  for (const Step& step : std::span(steps.list).subspan(steps.warm_up_count))
    lengths.push_back(step.ns);
  steps.min_ns = percentile_of(lengths, 0);
  steps.p25_ns = percentile_of(lengths, 25);
  steps.median_ns = percentile_of(lengths, 50);
  steps.p75_ns = percentile_of(lengths, 75);
  steps.max_ns = percentile_of(lengths, 100);
  steps.outlier_ns = std::max(steps.median_ns + steps.median_ns / 2,
                              steps.p75_ns + 3 * (steps.p75_ns - steps.p25_ns));
}

void add_busy_time(const timeline::Trace& trace, timeline::TaskId pid, uint32_t device,
                   std::vector<Step>& steps) {
  uint64_t busy_until = 0;
  size_t next = 0;
  for (const GpuSlice& slice : trace.gpu_slices) {
    if (slice.pid != pid || slice.end <= busy_until || trace.device_of(slice) != device) continue;
    const uint64_t start = std::max(slice.start, busy_until);
    busy_until = slice.end;
    while (next < steps.size() && steps[next].start + steps[next].ns <= start) ++next;
    for (size_t i = next; i < steps.size() && steps[i].start < slice.end; ++i) {
      steps[i].busy_ns +=
          std::min(slice.end, steps[i].start + steps[i].ns) - std::max(start, steps[i].start);
    }
  }
}

// Returns the first `count` of the indexes, by the order of their keys.
template <class KeyOf>
std::vector<size_t> first_by(std::vector<size_t> indexes, size_t count, KeyOf key_of) {
  count = std::min(count, indexes.size());
  std::nth_element(
      indexes.begin(), indexes.begin() + static_cast<ptrdiff_t>(count), indexes.end(),
      [&](size_t a, size_t b) { return std::pair(key_of(a), a) < std::pair(key_of(b), b); });
  indexes.resize(count);
  return indexes;
}

}  // namespace

std::vector<size_t> Steps::slowest_outliers() const {
  std::vector<size_t> indexes;
  for (size_t index = 0; index < list.size(); ++index) {
    if (is_outlier(index)) indexes.push_back(index);
  }
  sort_rows(indexes, [&](size_t a, size_t b) { return list[a].ns > list[b].ns; });
  return indexes;
}

const char* cause_key_of(const Activity& activity) {
  return activity.is_on_gpu ? "gpu_work" : key_of(activity.cause);
}

Steps measure_steps(const timeline::Trace& trace, const StepTimes& times) {
  Steps steps;
  if (times.times.empty()) return steps;
  steps.name = times.name;
  steps.source = times.source;
  steps.list.reserve(times.times.size());
  for (const Interval& time : times.times)
    steps.list.push_back({time.start, time.end - time.start});
  add_busy_time(trace, times.pid, times.device, steps.list);

  set_figures(steps);
  while (2 * (steps.warm_up_count + 1) <= steps.list.size() &&
         steps.list[steps.warm_up_count].ns > steps.median_ns + steps.median_ns / 2)
    ++steps.warm_up_count;
  if (steps.warm_up_count > 0) set_figures(steps);
  for (const Step& step : std::span(steps.list).subspan(steps.warm_up_count)) {
    steps.total_ns += step.ns;
    steps.busy_ns += step.busy_ns;
  }
  return steps;
}

void explain_steps(Analyses& analyses, const StepTimes& times, Steps& steps) {
  constexpr size_t kTypicalSteps = 20, kMaxExplained = 200;
  if (steps.list.empty()) return;
  const auto activities_in = [&](const std::vector<size_t>& indexes, Naming naming) {
    ActivitySummer summer(analyses, naming);
    const double weight = 1.0 / static_cast<double>(indexes.size());
    for (const size_t index : indexes) {
      summer.add_thread(times.tid, times.times[index], weight);
      summer.add_gpu(times.pid, times.device, times.times[index], true, weight);
    }
    return summer.finish();
  };

  std::vector<size_t> usual, slow;
  for (size_t i = 0; i < steps.list.size(); ++i)
    (i < steps.warm_up_count || steps.is_outlier(i) ? slow : usual).push_back(i);
  const std::vector<size_t> typical = first_by(std::move(usual), kTypicalSteps, [&](size_t index) {
    return distance(steps.list[index].ns, steps.median_ns);
  });
  steps.typical = activities_in(typical, Naming::kByRange);
  const std::vector<Activity> by_function = activities_in(typical, Naming::kByFunction);
  for (const size_t index : typical) steps.typical_busy_ns += steps.list[index].busy_ns;
  steps.typical_busy_ns /= std::max<size_t>(typical.size(), 1);

  for (const size_t index :
       first_by(std::move(slow), kMaxExplained, [&](size_t i) { return ~steps.list[i].ns; })) {
    const Step& step = steps.list[index];
    // Where the GPU took most of the extra time, the host has only waited longer for it.
    const bool on_gpu = step.busy_ns > steps.typical_busy_ns + (step.ns - steps.median_ns) / 2;
    Activity excess =
        largest_excess(activities_in({index}, Naming::kByFunction), by_function, on_gpu);
    if (excess.ns > 0) steps.excess[index] = std::move(excess);
  }
}

}  // namespace weave::analysis
