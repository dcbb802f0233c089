#include "sources/metrics.h"

namespace weave::sources {
namespace {

// The quotient of two counters of one device.
struct Ratio {
  std::string_view name, above, below;
  double factor;
  std::string_view unit;
};

constexpr Ratio kRatios[] = {
    {"l3_miss_ratio", "l3_misses", "l3_accesses", 100, "%"},
    {"l3_miss_latency", "l3_latency_cycles", "l3_latency_requests", 1, "cycles"},
    {"l3_miss_latency", "l3_latency_ns", "l3_latency_requests", 1, "ns"},
    {"busy", "grbm_gui_active", "grbm_count", 100, "%"},
};

Metric metric_of(const Total& total, std::string_view group) {
  Metric metric = {std::string(group), total.name, total.instance, total.mean, total.unit};
  if (total.gauge && total.unit == "W" && !total.name.ends_with("limit")) {
    metric.total = total.mean * total.seconds;
    metric.total_unit = "J";
  } else if (!total.gauge) {
    metric.total = total.increase;
    metric.total_unit = total.unit;
    metric.unit = total.unit == "J"       ? "W"
                  : total.unit == "bytes" ? "B/s"
                  : total.unit == "s"     ? "%"
                                          : total.unit + "/s";
    if (total.unit == "s") metric.value *= 100;
    if (total.name.ends_with("energy")) metric.name.replace(metric.name.size() - 6, 6, "power");
  }
  return metric;
}

}  // namespace

std::string_view group_of(std::string_view pmu, std::string_view counter) {
  if (pmu == "weave_net")
    return counter.ends_with("_bytes") || counter.ends_with("_packets") ? "net" : "";
  if (pmu == "weave_disk") return "disk";
  if (pmu == "weave_hsmp")
    return counter.starts_with("ddr") || counter.starts_with("memory") ? "memory" : "power";
  if (pmu.find("gpu") != std::string_view::npos || pmu == "weave_nvml") return "gpu";
  if (pmu != "weave_uncore") return "";
  if (counter.starts_with("dram") && !counter.ends_with("energy")) return "memory";
  for (const std::string_view group : {"l3", "xgmi", "pcie"}) {
    if (counter.starts_with(group)) return group;
  }
  return counter.ends_with("energy") ? "power" : "event";
}

std::vector<Metric> derive_metrics(const std::vector<Total>& totals, const Words& groups) {
  std::vector<Metric> metrics;
  for (const Total& total : totals) {
    const std::string_view group = group_of(total.pmu, total.name);
    if (group != "event" && std::ranges::count(groups, group) == 0) continue;
    if (!total.name.starts_with("l3_latency")) metrics.push_back(metric_of(total, group));
    for (const Ratio& ratio : kRatios) {
      if (ratio.above != total.name) continue;
      const auto below = std::ranges::find_if(totals, [&](const Total& other) {
        return other.name == ratio.below && other.instance == total.instance &&
               other.pmu == total.pmu;
      });
      if (below != totals.end() && below->mean > 0) {
        metrics.push_back({std::string(group), std::string(ratio.name), total.instance,
                           ratio.factor * total.mean / below->mean, std::string(ratio.unit)});
      }
    }
  }
  std::ranges::stable_sort(metrics, {}, [](const Metric& metric) {
    return std::ranges::find(kMetricGroups, metric.group);
  });
  return metrics;
}

}  // namespace weave::sources
