#include "catalog/metrics.h"

#include <algorithm>

namespace weave::catalog {

const std::vector<std::string> kMetricGroups = {"l3",   "memory", "xgmi", "upi", "c2c",
                                                "pcie", "power",  "gpu",  "net", "disk"};

namespace {

constexpr std::string_view kAddedEvents = "event";
constexpr std::string_view kEnergy = "energy";

// A metric that is the quotient of two counters of one device, times a factor.
struct Ratio {
  std::string_view name, numerator, denominator;
  double factor;
  std::string_view unit;
};

constexpr Ratio kRatios[] = {
    {"l3_miss_ratio", "l3_misses", "l3_accesses", 100, "%"},
    {"l3_miss_latency", "l3_latency_cycles", "l3_latency_requests", 1, "cycles"},
    {"l3_miss_latency", "l3_latency_ns", "l3_latency_requests", 1, "ns"},
    {"busy", "grbm_gui_active", "grbm_count", 100, "%"},
};

std::string rate_unit_of(const std::string& unit) {
  if (unit == "J") return "W";
  if (unit == "bytes") return "B/s";
  if (unit == "s") return "%";
  return unit + "/s";
}

// A gauge is shown as its mean level, and a counter as its rate.
Metric metric_of(const Total& total, std::string_view group) {
  Metric metric = {.group = std::string(group),
                   .name = total.name,
                   .instance = total.instance,
                   .value = total.mean,
                   .unit = total.unit};
  if (total.gauge) {
    // Power adds up to energy, but a limit on power does not.
    if (total.unit == "W" && !total.name.ends_with("limit")) {
      metric.total = total.mean * total.seconds;
      metric.total_unit = "J";
    }
    return metric;
  }
  metric.total = total.increase;
  metric.total_unit = total.unit;
  metric.unit = rate_unit_of(total.unit);
  if (total.unit == "s") metric.value *= 100;
  if (total.name.ends_with(kEnergy))
    metric.name.replace(metric.name.size() - kEnergy.size(), kEnergy.size(), "power");
  return metric;
}

const Total* find_on_same_device(const std::vector<Total>& totals, const Total& total,
                                 std::string_view name) {
  for (const Total& other : totals) {
    if (other.name == name && other.instance == total.instance && other.pmu == total.pmu)
      return &other;
  }
  return nullptr;
}

void add_group(std::string_view group, const std::vector<Total>& totals,
               std::vector<Metric>& metrics) {
  for (const Total& total : totals) {
    if (group_of(total.pmu, total.name) != group) continue;
    // The counters of latency mean nothing alone, so only their ratio is shown.
    if (!total.name.starts_with("l3_latency")) metrics.push_back(metric_of(total, group));
    for (const Ratio& ratio : kRatios) {
      if (ratio.numerator != total.name) continue;
      const Total* denominator = find_on_same_device(totals, total, ratio.denominator);
      if (denominator != nullptr && denominator->mean > 0) {
        metrics.push_back({.group = std::string(group),
                           .name = std::string(ratio.name),
                           .instance = total.instance,
                           .value = ratio.factor * total.mean / denominator->mean,
                           .unit = std::string(ratio.unit)});
      }
    }
  }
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
  if (counter.starts_with("dram") && !counter.ends_with(kEnergy)) return "memory";
  for (const std::string_view group : {"l3", "xgmi", "upi", "c2c", "pcie"}) {
    if (counter.starts_with(group)) return group;
  }
  return counter.ends_with(kEnergy) ? "power" : kAddedEvents;
}

std::vector<Metric> derive_metrics(const std::vector<Total>& totals,
                                   const std::vector<std::string>& groups) {
  std::vector<Metric> metrics;
  for (const std::string& group : kMetricGroups) {
    if (std::ranges::count(groups, group) != 0) add_group(group, totals, metrics);
  }
  add_group(kAddedEvents, totals, metrics);
  return metrics;
}

}  // namespace weave::catalog
