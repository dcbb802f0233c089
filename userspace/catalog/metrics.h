// Derives metrics, such as rates, ratios and watts, from the totals of counters. `stat` and
// `report` both show them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weave::catalog {

// The groups that `stat -m` takes, in the order in which their metrics are shown.
extern const std::vector<std::string> kMetricGroups;

// What one counter of one device did over a stretch of time.
struct Total {
  std::string pmu, name, instance, unit;
  bool gauge = false;
  double increase = 0;  // This is 0 for a gauge.
  double mean = 0;      // A gauge's mean level, or a counter's increase per second.
  double seconds = 0;
};

struct Metric {
  std::string group, name, instance;
  double value;
  std::string unit;
  // What `value` adds up to over the time, where that means something: joules for watts, say.
  std::optional<double> total = {};
  std::string total_unit = {};
};

// Returns one of kMetricGroups, or "event" for a PMU event that the user added, or an empty string
// for a counter that is in no group.
std::string_view group_of(std::string_view pmu, std::string_view counter);

// Returns the metrics of `groups` in the order of kMetricGroups, and then those of added events.
std::vector<Metric> derive_metrics(const std::vector<Total>& totals,
                                   const std::vector<std::string>& groups);

}  // namespace weave::catalog
