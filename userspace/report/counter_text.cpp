// The sections of the text report that are made from counters: the uncore and power, the host's
// processes, network, disks and system, and a last table for any counter that those do not show.
#include <fmt/core.h>

#include <cmath>
#include <initializer_list>
#include <optional>

#include "analysis/host.h"
#include "base/text.h"
#include "report/numbers.h"
#include "report/text_page.h"

namespace weave::report {
namespace {

using analysis::HostRow;

constexpr size_t kMaxUnitWidth = 20;

// A value is missing if its counter was not recorded. It is then printed as "-".
using Value = std::optional<double>;

std::string bytes(Value value, const char* suffix = "") {
  if (!value) return "-";
  const std::string number = format_quantity(std::round(*value));
  const bool has_prefix = number.find(' ') != std::string::npos;
  return fmt::format("{}{}B{}", number, has_prefix ? "" : " ", suffix);
}

std::string amount(Value value, const std::string& unit) {
  return value ? format_amount(*value, elide(printable(unit), kMaxUnitWidth)) : "-";
}

std::string rate_unit_of(const std::string& unit) { return (unit == "bytes" ? "B" : unit) + "/s"; }

std::string count(Value value) { return value ? format_count(static_cast<uint64_t>(*value)) : "-"; }
std::string percent(Value share) { return share ? fmt::format("{:.1f}%", 100 * *share) : "-"; }
std::string seconds(Value value) {
  return value ? format_duration(static_cast<uint64_t>(*value * 1e9)) : "-";
}

Value sum_of_totals(const HostRow& row, std::initializer_list<std::string_view> names) {
  Value sum;
  for (const std::string_view name : names) {
    if (const Value total = row.total(name)) sum = sum.value_or(0) + *total;
  }
  return sum;
}

Row metric_row(const catalog::Metric& metric) {
  return {metric.group, metric.name, metric.instance, format_amount(metric.value, metric.unit),
          metric.total ? format_amount(*metric.total, metric.total_unit) : ""};
}

Row usage_row(const analysis::Usage& usage, const std::string& slice_name) {
  std::string caveat;
  if (usage.too_coarse) {
    caveat = "too coarse: read every " + format_duration(usage.interval);
  } else if (usage.partial) {
    caveat = "has gaps";
  }
  return {format_amount(usage.total, usage.unit),
          format_amount(usage.per_second, usage.unit == "J" ? "W" : "B/s"), usage.name, caveat,
          slice_name};
}

// Adds the energy and traffic that fell within each of the largest kernels, or ranges.
template <class Item>
void add_usage(TextPage& page, std::string_view title, const std::vector<Item>& items) {
  std::vector<Row> rows;
  for (size_t i = 0; i < page.shown_of(items.size()); ++i) {
    for (const analysis::Usage& usage : items[i].usage)
      rows.push_back(usage_row(usage, items[i].name));
  }
  page.table(title,
             {{"total"},
              {"mean"},
              {"of", TextTable::kText},
              {"", TextTable::kText},
              {"name", TextTable::kName}},
             std::move(rows));
}

Row process_row(const HostRow& process) {
  return {std::to_string(process.series->device.value_or(0)),
          seconds(process.total("cpu_time")),
          percent(process.mean("cpu_time")),
          bytes(process.max("rss")),
          bytes(process.total("read_bytes")),
          bytes(process.total("write_bytes")),
          bytes(process.total("tcp_received")),
          bytes(process.total("tcp_sent")),
          process.series->instance};
}

void add_processes(TextPage& page, const analysis::Report& report) {
  page.ranking("Processes",
               {{"pid"},
                {"CPU"},
                {"of a core"},
                {"peak RSS"},
                {"read"},
                {"written"},
                {"TCP in"},
                {"TCP out"},
                {"name", TextTable::kName}},
               host_rows(report.counters, analysis::kProcess, {"cpu_time"}), process_row);
}

// Adds a table of network interfaces or of disks. Those on which nothing happened get no row, and
// are only counted.
void add_active_devices(TextPage& page, std::string_view title, Columns columns,
                        const std::vector<HostRow>& devices, Row (*make_row)(const HostRow&)) {
  std::vector<const HostRow*> active;
  for (const HostRow& device : devices) {
    if (device.is_active()) active.push_back(&device);
  }
  page.ranking(title, std::move(columns), active,
               [&](const HostRow* device) { return make_row(*device); });
  const size_t inactive = devices.size() - active.size();
  if (inactive == 0) return;
  page.text += active.empty() ? fmt::format("\n{}\n  {} with no activity\n", title, inactive)
                              : fmt::format("  and {} with no activity\n", inactive);
}

Row interface_row(const HostRow& interface) {
  return {bytes(interface.total("rx_bytes")),
          count(interface.total("rx_packets")),
          bytes(interface.max("rx_bytes"), "/s"),
          bytes(interface.total("tx_bytes")),
          count(interface.total("tx_packets")),
          bytes(interface.max("tx_bytes"), "/s"),
          count(sum_of_totals(interface, {"rx_errors", "tx_errors"})),
          count(sum_of_totals(interface, {"rx_dropped", "tx_dropped"})),
          interface.series->instance};
}

void add_network(TextPage& page, const analysis::Report& report) {
  add_active_devices(page, "Network (host-wide)",
                     {{"received"},
                      {"packets"},
                      {"peak"},
                      {"sent"},
                      {"packets"},
                      {"peak"},
                      {"errors"},
                      {"dropped"},
                      {"interface", TextTable::kName}},
                     host_rows(report.counters, analysis::kNetwork, {"rx_bytes", "tx_bytes"}),
                     interface_row);
}

Row disk_row(const HostRow& disk) {
  return {bytes(disk.total("read_bytes")),
          count(disk.total("reads")),
          bytes(disk.max("read_bytes"), "/s"),
          bytes(disk.total("write_bytes")),
          count(disk.total("writes")),
          bytes(disk.max("write_bytes"), "/s"),
          percent(disk.mean("busy_time")),
          count(disk.max("in_flight")),
          disk.series->instance};
}

void add_disks(TextPage& page, const analysis::Report& report) {
  add_active_devices(page, "Disks (host-wide)",
                     {{"read"},
                      {"reads"},
                      {"peak"},
                      {"written"},
                      {"writes"},
                      {"peak"},
                      {"busy"},
                      {"most in flight"},
                      {"device", TextTable::kName}},
                     host_rows(report.counters, analysis::kDisk, {"read_bytes", "write_bytes"}),
                     disk_row);
}

void add_system(TextPage& page, const HostRow& system) {
  const Value cpu_time = sum_of_totals(system, {"cpu_busy", "cpu_idle", "cpu_iowait"});
  const auto cpu_share = [&](std::string_view name) {
    const Value time = system.total(name);
    return percent(time && cpu_time > 0 ? Value(*time / *cpu_time) : Value());
  };
  page.text += "\nSystem (host-wide)\n";
  page.text +=
      fmt::format("  CPU     {} busy: {} user, {} kernel; {} iowait\n", cpu_share("cpu_busy"),
                  cpu_share("cpu_user"), cpu_share("cpu_kernel"), cpu_share("cpu_iowait"));
  page.text +=
      fmt::format("  Memory  {} used (peak {}), {} available, {} cached\n",
                  bytes(system.mean("memory_used")), bytes(system.max("memory_used")),
                  bytes(system.mean("memory_available")), bytes(system.mean("memory_cached")));
  page.text +=
      fmt::format("  Stalls  {} of the time for CPU, {} for memory, {} for I/O\n",
                  percent(system.mean("cpu_stall_some")), percent(system.mean("memory_stall_some")),
                  percent(system.mean("io_stall_some")));
}

// The last table lists the counters that no section above has summed up. A network card has
// hundreds of ethtool and RDMA counters, so of those it lists only the ones that rose,
// and the levels that were above 0.
bool belongs_in_last_table(const analysis::CounterSummary& counter) {
  const std::string& pmu = counter.series.pmu;
  if (!counter.series.device) return true;
  if (pmu == "weave_uncore" || pmu == "weave_hsmp") return !counter.mean.has_value();
  if (pmu == "weave_ethtool" || pmu == "weave_rdma")
    return counter.series.gauge ? counter.max > 0 : counter.total > 0;
  return pmu != analysis::kNetwork && pmu != analysis::kDisk && pmu != analysis::kSystem &&
         pmu != analysis::kProcess;
}

Row counter_row(const analysis::CounterSummary& counter) {
  const timeline::Series& series = counter.series;
  const std::string rate_unit = series.gauge ? series.unit : rate_unit_of(series.unit);
  std::string note = series.simulated ? "simulated" : "";
  if (const size_t gaps = counter.gaps.size())
    note += fmt::format("{}{} gap{}", note.empty() ? "" : ", ", gaps, gaps == 1 ? "" : "s");
  return {series.name,
          series.instance,
          amount(counter.total, series.unit),
          amount(counter.mean, rate_unit),
          amount(counter.max, rate_unit),
          note};
}

void add_other_counters(TextPage& page, const analysis::Report& report) {
  std::vector<Row> rows;
  for (const analysis::CounterSummary& counter : report.counters) {
    if (belongs_in_last_table(counter)) rows.push_back(counter_row(counter));
  }
  page.table("Counters",
             {{"name", TextTable::kName},
              {"instance", TextTable::kText},
              {"total"},
              {"mean"},
              {"max"},
              {"", TextTable::kText}},
             std::move(rows));
}

}  // namespace

void add_metrics(TextPage& page, std::string_view title,
                 const std::vector<catalog::Metric>& metrics) {
  page.table(title,
             {{"group", TextTable::kText},
              {"metric", TextTable::kText},
              {"of", TextTable::kText},
              {"mean"},
              {"total"}},
             metrics, metric_row);
}

void add_counters(TextPage& page, const analysis::Report& report) {
  add_metrics(page, "Uncore and power (host-wide)", report.metrics);
  add_usage(page, "Energy and traffic during kernels (of the whole socket or device)",
            report.gpu.kernels);
  add_usage(page, "Energy and traffic during ranges (of the whole socket or device)",
            report.ranges);
  add_processes(page, report);
  add_network(page, report);
  add_disks(page, report);
  for (const HostRow& system : host_rows(report.counters, analysis::kSystem))
    add_system(page, system);
  add_other_counters(page, report);
}

}  // namespace weave::report
