// Sums up each counter and gauge: its total, mean and peak.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/error.h"
#include "timeline/trace.h"

namespace weave::analysis {

class Selection;

// A time in which a counter has no readings.
struct CounterGap {
  uint64_t start;
  std::optional<uint64_t> end;  // It has none if the readings never resumed.
};

// The figures of one series. `mean` and `max` are levels for a gauge, and rates per second for a
// counter. A gauge has no total.
struct CounterSummary {
  timeline::Series series;
  uint64_t readings = 0;
  uint64_t covered = 0;  // The time between the readings, without the gaps.
  std::optional<long double> total;
  std::optional<double> mean;
  std::optional<double> max;
  std::vector<CounterGap> gaps;  // These are in order of time.
};

// Time in which a series has no readings counts towards none of its figures.
std::vector<CounterSummary> summarise_counters(const timeline::Trace& trace,
                                               const Selection& selection, Warnings& warnings);

}  // namespace weave::analysis
