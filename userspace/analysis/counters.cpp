#include "analysis/counters.h"

#include "analysis/steps.h"

namespace weave::analysis {
namespace {

using Kind = timeline::CounterPoint::Kind;

// Increases arrive in bursts, and the host counts in ticks, so a peak rate needs a window.
constexpr uint64_t kPeakWindowNs = 100'000'000;

Counter summarise(const timeline::Trace& trace, uint32_t id, const Selection& selection) {
  Counter counter;
  const timeline::Series& series = counter.series = trace.series[id];
  bool bursts = series.device.has_value();
  for (const timeline::Point& point : points_of(trace, id)) {
    if (!counter.gaps.empty() && !counter.gaps.back().end && point.kind != Kind::kGap)
      counter.gaps.back().end = point.time;
    if (!selection.has_time(point.time)) continue;
    if (point.kind == Kind::kGap) counter.gaps.push_back({point.time, std::nullopt});
    counter.readings += point.kind == Kind::kGap ? 0 : 1;
    bursts = bursts || point.kind == Kind::kIncrease;
  }

  const auto raise_max = [&](long double value) {
    counter.max =
        std::max(counter.max.value_or(static_cast<double>(value)), static_cast<double>(value));
  };
  long double sum = 0, window_sum = 0;
  uint64_t covered = 0, window = 0;
  for_each_step(trace, id, [&](const Step& step) {
    const uint64_t length = step.end - step.start;
    const uint64_t inside = selection.overlap(step.start, step.end);
    if (length == 0 ? !selection.has_time(step.end) : inside == 0) return;
    covered += inside;
    if (series.gauge) {
      sum += step.amount * inside;
      counter.mean = static_cast<double>(step.amount);
      return raise_max(step.amount);
    }
    const long double share = inside == length ? step.amount : step.amount * inside / length;
    counter.total = counter.total.value_or(0) + share;
    sum += step.follows ? share : 0;
    // A long quiet stretch must not water down the burst that follows it.
    const bool restarts = !step.follows || (step.held && length >= kPeakWindowNs);
    window_sum = restarts ? 0 : window_sum + share;
    window = restarts ? 0 : window + inside;
    if (window >= (bursts ? kPeakWindowNs : 1))
      raise_max(std::exchange(window_sum, 0) / std::exchange(window, 0) * 1e9);
  });
  counter.covered = covered;
  if (covered > 0) counter.mean = static_cast<double>(sum / covered * (series.gauge ? 1 : 1e9));
  if (covered > 0 && !series.gauge) raise_max(*counter.mean);
  return counter;
}

}  // namespace

std::vector<Counter> summarise_counters(const timeline::Trace& trace, const Selection& selection,
                                        Warnings& warnings) {
  std::vector<Counter> counters;
  size_t gaps = 0;  // The recorder's are in the losses, and need no remedy.
  for (uint32_t id = 0; id < trace.series.size(); ++id) {
    if (!selection.has_series(trace.series[id])) continue;
    Counter counter = summarise(trace, id, selection);
    if (!counter.series.device) gaps += counter.gaps.size();
    if (selection.is_all_time() || counter.mean || counter.total)
      counters.push_back(std::move(counter));
  }
  // Shorter instance names first puts gpu2 before gpu10.
  std::ranges::stable_sort(counters, {}, [](const Counter& counter) {
    const timeline::Series& s = counter.series;
    return std::make_tuple(std::cref(s.pmu), std::cref(s.name), s.instance.size(),
                           std::cref(s.instance));
  });
  if (gaps > 0) {
    warnings.push_back(fmt::format(
        "counters have {} gaps, whose counts are missing from the totals. Keep 'perf weave serve' "
        "running, and see its messages.",
        gaps));
  }
  return counters;
}

}  // namespace weave::analysis
