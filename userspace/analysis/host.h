// The host's counters, regrouped by interface, disk and process.
#pragma once

#include "analysis/report.h"

namespace weave::analysis {

// One device of one source. It points into the report.
struct HostRow {
  const timeline::Series* series;  // Any one of its own.
  std::map<std::string_view, const Counter*> counters;

  std::optional<double> total(std::string_view name) const;
  std::optional<double> mean(std::string_view name) const;
  std::optional<double> max(std::string_view name) const;
  // Whether anything rose.
  bool is_active() const;
};

// The largest sum of the totals `by` first.
std::vector<HostRow> host_rows(const std::vector<Counter>& counters, std::string_view pmu,
                               std::initializer_list<std::string_view> by = {});

inline constexpr std::string_view kNetwork = "weave_net", kDisk = "weave_disk",
                                  kSystem = "weave_system", kProcess = "weave_process";

}  // namespace weave::analysis
