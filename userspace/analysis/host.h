// Regroups the host's counters into one row for each network interface, disk and process.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "analysis/counters.h"

namespace weave::analysis {

// The PMU names of the host's counter sources.
inline constexpr std::string_view kNetwork = "weave_net", kDisk = "weave_disk",
                                  kSystem = "weave_system", kProcess = "weave_process";

// The counters of one interface, disk, process or host. It points into the report.
struct HostRow {
  const timeline::Series* series;  // One of the row's series, for its host and instance.
  std::map<std::string_view, const CounterSummary*> counters;  // By their names.

  // These return nothing if the row has no such counter, or the counter has no such figure.
  std::optional<double> total(std::string_view name) const;
  std::optional<double> mean(std::string_view name) const;
  std::optional<double> max(std::string_view name) const;
  // Whether any of its counters rose.
  bool is_active() const;
};

// The rows of one source. They are sorted by the sum of the totals that `sort_by` names, with the
// largest first.
std::vector<HostRow> host_rows(const std::vector<CounterSummary>& counters, std::string_view pmu,
                               std::initializer_list<std::string_view> sort_by = {});

}  // namespace weave::analysis
