// Rates, ratios and watts, from counters' totals. `stat` and `report` share them.
#pragma once

#include "base/words.h"

namespace weave::sources {

inline const Words kMetricGroups = {"l3", "memory", "xgmi", "pcie", "power", "gpu", "net", "disk"};

// One counter of one device over some time.
struct Total {
  std::string pmu, name, instance, unit;
  bool gauge;
  double increase;
  double mean;  // A level, or a rate per second.
  double seconds;
};

struct Metric {
  std::string group, name, instance;
  double value;
  std::string unit;
  std::optional<double> total = {};
  std::string total_unit = {};
};

// Empty for a counter that is in none.
std::string_view group_of(std::string_view pmu, std::string_view counter);

std::vector<Metric> derive_metrics(const std::vector<Total>& totals, const Words& groups);

}  // namespace weave::sources
