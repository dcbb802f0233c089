#include "analysis/host.h"

#include <algorithm>

namespace weave::analysis {

std::optional<double> HostRow::total(std::string_view name) const {
  const auto found = counters.find(name);
  return found == counters.end() ? std::nullopt : std::optional<double>(found->second->total);
}

std::optional<double> HostRow::mean(std::string_view name) const {
  const auto found = counters.find(name);
  return found == counters.end() ? std::nullopt : found->second->mean;
}

std::optional<double> HostRow::max(std::string_view name) const {
  const auto found = counters.find(name);
  return found == counters.end() ? std::nullopt : found->second->max;
}

bool HostRow::is_active() const {
  return std::ranges::any_of(counters, [](const auto& entry) { return entry.second->total > 0; });
}

std::vector<HostRow> host_rows(const std::vector<Counter>& counters, std::string_view pmu,
                               std::initializer_list<std::string_view> by) {
  std::map<std::pair<std::string_view, uint32_t>, HostRow> devices;
  for (const Counter& counter : counters) {
    const timeline::Series& series = counter.series;
    if (series.pmu != pmu || !series.device) continue;
    HostRow& row = devices[{series.host, *series.device}];
    // A process's size is not read at its end, so that series may have an older name.
    if (row.series == nullptr || !series.gauge) row.series = &series;
    row.counters[series.name] = &counter;
  }
  std::vector<HostRow> rows;
  rows.reserve(devices.size());
  for (auto& [device, row] : devices) rows.push_back(std::move(row));
  std::ranges::stable_sort(rows, std::greater(), [&](const HostRow& row) {
    double sum = 0;
    for (const std::string_view name : by) sum += row.total(name).value_or(0);
    return sum;
  });
  return rows;
}

}  // namespace weave::analysis
