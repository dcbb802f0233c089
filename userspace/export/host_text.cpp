#include <cmath>

#include "analysis/host.h"
#include "export/page.h"

namespace weave::output {
namespace {

using analysis::HostRow;
using Value = std::optional<double>;

std::string bytes(Value value, const char* per = "") {
  if (!value) return "-";
  const std::string text = format_quantity(std::round(*value));
  return fmt::format("{}{}B{}", text, text.find(' ') == std::string::npos ? " " : "", per);
}

std::string count(Value value) { return value ? format_count(static_cast<uint64_t>(*value)) : "-"; }
std::string percent(Value share) { return share ? fmt::format("{:.1f}%", 100 * *share) : "-"; }
std::string seconds(Value value) {
  return value ? format_duration(static_cast<uint64_t>(*value * 1e9)) : "-";
}

Value sum(const HostRow& row, std::initializer_list<std::string_view> names) {
  Value all;
  for (const std::string_view name : names) {
    if (const Value one = row.total(name)) all = all.value_or(0) + *one;
  }
  return all;
}

// Devices on which nothing happened are only counted.
template <class MakeRow>
void add_devices(Page& page, std::string_view title, Columns columns, std::vector<HostRow> rows,
                 MakeRow make_row) {
  const size_t idle = std::erase_if(rows, [](const HostRow& row) { return !row.is_active(); });
  if (rows.empty() && idle > 0) page.text += fmt::format("\n{}\n", title);
  page.ranking(title, std::move(columns), rows, make_row);
  if (idle > 0)
    page.text += fmt::format("  {}{} with no activity\n", rows.empty() ? "" : "and ", idle);
}

void add_system(Page& page, const HostRow& row) {
  const Value all = sum(row, {"cpu_busy", "cpu_idle", "cpu_iowait"});
  const auto share = [&](std::string_view name) {
    return percent(row.total(name) && all > 0 ? Value(*row.total(name) / *all) : Value());
  };
  page.text += fmt::format(
      "\nSystem (host-wide)\n"
      "  CPU     {} busy: {} user, {} kernel; {} iowait\n"
      "  Memory  {} used (peak {}), {} available, {} cached\n"
      "  Stalls  {} of the time for CPU, {} for memory, {} for I/O\n",
      share("cpu_busy"), share("cpu_user"), share("cpu_kernel"), share("cpu_iowait"),
      bytes(row.mean("memory_used")), bytes(row.max("memory_used")),
      bytes(row.mean("memory_available")), bytes(row.mean("memory_cached")),
      percent(row.mean("cpu_stall_some")), percent(row.mean("memory_stall_some")),
      percent(row.mean("io_stall_some")));
}

}  // namespace

void add_host(Page& page, const analysis::Report& report) {
  page.ranking("Processes",
               {{"pid"},
                {"CPU"},
                {"of a core"},
                {"peak RSS"},
                {"read"},
                {"written"},
                {"TCP in"},
                {"TCP out"},
                {"name", Table::kName}},
               host_rows(report.counters, analysis::kProcess, {"cpu_time"}),
               [](const HostRow& r) -> Row {
                 return {std::to_string(r.series->device.value_or(0)),
                         seconds(r.total("cpu_time")),
                         percent(r.mean("cpu_time")),
                         bytes(r.max("rss")),
                         bytes(r.total("read_bytes")),
                         bytes(r.total("write_bytes")),
                         bytes(r.total("tcp_received")),
                         bytes(r.total("tcp_sent")),
                         r.series->instance};
               });
  add_devices(page, "Network (host-wide)",
              {{"received"},
               {"packets"},
               {"peak"},
               {"sent"},
               {"packets"},
               {"peak"},
               {"errors"},
               {"dropped"},
               {"interface", Table::kName}},
              host_rows(report.counters, analysis::kNetwork, {"rx_bytes", "tx_bytes"}),
              [](const HostRow& r) -> Row {
                return {bytes(r.total("rx_bytes")),
                        count(r.total("rx_packets")),
                        bytes(r.max("rx_bytes"), "/s"),
                        bytes(r.total("tx_bytes")),
                        count(r.total("tx_packets")),
                        bytes(r.max("tx_bytes"), "/s"),
                        count(sum(r, {"rx_errors", "tx_errors"})),
                        count(sum(r, {"rx_dropped", "tx_dropped"})),
                        r.series->instance};
              });
  add_devices(page, "Disks (host-wide)",
              {{"read"},
               {"reads"},
               {"peak"},
               {"written"},
               {"writes"},
               {"peak"},
               {"busy"},
               {"most in flight"},
               {"device", Table::kName}},
              host_rows(report.counters, analysis::kDisk, {"read_bytes", "write_bytes"}),
              [](const HostRow& r) -> Row {
                return {bytes(r.total("read_bytes")),
                        count(r.total("reads")),
                        bytes(r.max("read_bytes"), "/s"),
                        bytes(r.total("write_bytes")),
                        count(r.total("writes")),
                        bytes(r.max("write_bytes"), "/s"),
                        percent(r.mean("busy_time")),
                        count(r.max("in_flight")),
                        r.series->instance};
              });
  for (const HostRow& row : host_rows(report.counters, analysis::kSystem)) add_system(page, row);
}

bool is_left_to_host(const analysis::Counter& counter) {
  const std::string& pmu = counter.series.pmu;
  if (!counter.series.device) return false;
  if (pmu == "weave_uncore" || pmu == "weave_hsmp") return counter.mean.has_value();
  if (pmu == "weave_ethtool" || pmu == "weave_rdma") return !(counter.total > 0);
  return pmu == analysis::kNetwork || pmu == analysis::kDisk || pmu == analysis::kSystem ||
         pmu == analysis::kProcess;
}

}  // namespace weave::output
