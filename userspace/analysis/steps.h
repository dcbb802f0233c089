// A series as the stretches of time between its readings.
#pragma once

#include "timeline/trace.h"

namespace weave::analysis {

struct Step {
  uint64_t start, end;  // Equal for a reading that has none before it.
  long double amount;   // A counter's increase, or a gauge's level.
  bool follows;         // No gap lies between it and the step before.
  bool held = false;    // It stands for many readings that were all alike.
};

inline std::span<const timeline::Point> points_of(const timeline::Trace& trace, uint32_t series) {
  return timeline::part_with(trace.points, series, [](const auto& point) { return point.series; });
}

// Calls visit(step) in order. Time in gaps is in no step.
template <class Visit>
void for_each_step(const timeline::Trace& trace, uint32_t id, Visit visit) {
  using Kind = timeline::CounterPoint::Kind;
  const timeline::Series& series = trace.series[id];
  const timeline::Point* last = nullptr;
  for (const timeline::Point& point : points_of(trace, id)) {
    uint64_t from = last != nullptr ? last->time : point.time;
    if (last != nullptr && point.since > from && point.since <= point.time)
      visit(Step{std::exchange(from, point.since), point.since, series.gauge ? last->value : 0,
                 true, true});
    if (point.kind == Kind::kGap || point.kind == Kind::kBaseline) {
      last = nullptr;
      from = point.time;
    }
    if (point.kind == Kind::kGap) continue;
    if (series.gauge) {
      // A program's level holds until it sets the next; a provider's covers the time since its
      // last.
      const bool holds = series.pmu.empty() && last != nullptr;
      if (holds) visit(Step{std::exchange(from, point.time), point.time, last->value, true});
      if (from < point.time || last == nullptr || holds)
        visit(Step{from, point.time, point.value, last != nullptr});
    } else if (point.kind != Kind::kBaseline) {
      // Going by running totals, a lost record loses nothing.
      const bool running =
          last != nullptr && point.kind == Kind::kReading && point.value >= last->value;
      visit(Step{from, point.time, running ? point.value - last->value : point.increase,
                 last != nullptr});
    }
    last = &point;
  }
}

}  // namespace weave::analysis
