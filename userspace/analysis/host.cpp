#include "analysis/host.h"

#include <utility>

#include "analysis/sort_rows.h"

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
  for (const auto& [name, counter] : counters) {
    if (counter->total > 0) return true;
  }
  return false;
}

std::vector<HostRow> host_rows(const std::vector<CounterSummary>& counters, std::string_view pmu,
                               std::initializer_list<std::string_view> sort_by) {
  std::map<std::pair<std::string_view, uint32_t>, HostRow> by_host_and_device;
  for (const CounterSummary& counter : counters) {
    const timeline::Series& series = counter.series;
    if (series.pmu != pmu || !series.device) continue;
    HostRow& row = by_host_and_device[{series.host, *series.device}];
    // A counter is preferred to a gauge. A process's gauges are not read when it exits, so their
    // series may still have the name that it had before an exec.
    if (row.series == nullptr || !series.gauge) row.series = &series;
    row.counters[series.name] = &counter;
  }
  std::vector<HostRow> rows;
  rows.reserve(by_host_and_device.size());
  for (auto& [key, row] : by_host_and_device) rows.push_back(std::move(row));

  std::vector<double> sums(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    for (const std::string_view name : sort_by) sums[i] += rows[i].total(name).value_or(0);
  }
  reorder(rows, sorted_indexes(rows.size(), [&](size_t a, size_t b) { return sums[a] > sums[b]; }));
  return rows;
}

}  // namespace weave::analysis
