// Reads a counter's series as the intervals of time between its readings.
#pragma once

#include <cstdint>
#include <span>

#include "timeline/trace.h"

namespace weave::analysis {

struct CounterInterval {
  uint64_t start = 0, end = 0;  // They are equal for a value that is known only at an instant.
  long double amount = 0;       // A counter's increase, or a gauge's level.
  bool follows = false;  // An earlier reading marks its start. The first after a gap has none.
  bool held = false;     // It stands for many equal readings, which the recorder left out.
};

// The series' points, in order of time. `series` is an index into Trace::series.
inline std::span<const timeline::CounterPoint> points_of(const timeline::Trace& trace,
                                                         uint32_t series) {
  return timeline::equal_range_by(trace.points, series, &timeline::CounterPoint::series);
}

// How much a counter rose up to `point`. The difference of two running totals is preferred, because
// it stays right when a record between them was lost. If there are no two such totals, or the total
// fell because the counter was reset, the point's own increase is used.
inline long double increase_up_to(const timeline::CounterPoint& point,
                                  const timeline::CounterPoint* previous) {
  const bool has_running_totals = previous != nullptr &&
                                  point.kind == timeline::CounterPoint::Kind::kReading &&
                                  point.value >= previous->value;
  return has_running_totals ? point.value - previous->value : point.increase;
}

// Calls visit(interval) for each interval of the series, in order of time. The time in a gap is in
// no interval. What a reading says about the time since the previous one depends on the series:
//  - A counter rose during that time.
//  - A gauge that we read had the new level during that time.
//  - A gauge that the program sets kept its old level until the instant of the new one.
// A series that has a value for each dispatch is different: its intervals are those dispatches.
template <class Visit>
void for_each_counter_interval(const timeline::Trace& trace, uint32_t series_index, Visit visit) {
  using Kind = timeline::CounterPoint::Kind;
  const bool is_gauge = trace.series[series_index].gauge;
  const bool is_set_by_program = trace.series[series_index].pmu.empty();

  if (trace.series[series_index].per_dispatch) {
    for (const timeline::CounterPoint& point : points_of(trace, series_index)) {
      visit(CounterInterval{.start = point.since,
                            .end = point.time,
                            .amount = is_gauge ? point.value : point.increase,
                            .follows = true});
    }
    return;
  }

  const timeline::CounterPoint* previous = nullptr;  // It is null at first and after a gap.
  for (const timeline::CounterPoint& point : points_of(trace, series_index)) {
    uint64_t start = previous != nullptr ? previous->time : point.time;
    if (previous != nullptr && point.since > start && point.since <= point.time) {
      visit(CounterInterval{.start = start,
                            .end = point.since,
                            .amount = is_gauge ? previous->value : 0,
                            .follows = true,
                            .held = true});
      start = point.since;
    }
    if (point.kind == Kind::kGap) {
      previous = nullptr;
      continue;
    }
    if (point.kind == Kind::kBaseline) {
      previous = nullptr;
      start = point.time;
    }

    const bool follows = previous != nullptr;
    const auto visit_until_point = [&](uint64_t from, long double amount) {
      visit(
          CounterInterval{.start = from, .end = point.time, .amount = amount, .follows = follows});
    };
    if (!is_gauge) {
      if (point.kind != Kind::kBaseline) visit_until_point(start, increase_up_to(point, previous));
    } else if (is_set_by_program && follows) {
      visit_until_point(start, previous->value);
      visit_until_point(point.time, point.value);
    } else if (start < point.time || !follows) {
      visit_until_point(start, point.value);
    }
    previous = &point;
  }
}

}  // namespace weave::analysis
