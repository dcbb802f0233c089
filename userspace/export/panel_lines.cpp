#include <cmath>

#include "analysis/steps.h"
#include "base/text.h"
#include "export/panels.h"

namespace weave::output {
namespace {

using timeline::Series;

constexpr uint32_t kColours[] = {0x1f77b4, 0xff7f0e, 0x2ca02c, 0xd62728, 0x9467bd, 0x8c564b};
constexpr size_t kMostPanels = 14;

// The kernel counts CPU time in ticks, so a shorter step shows only their rounding.
constexpr uint64_t kTickedStepNs = 60'000'000;

struct Place {
  int order;
  std::string title, unit;

  auto operator<=>(const Place&) const = default;
};

std::optional<Place> place_of(const Series& s) {
  const auto is = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, s.name) != 0;
  };
  const std::string unit = s.gauge             ? (s.unit == "bytes" ? "B" : s.unit)
                           : s.unit == "J"     ? "W"
                           : s.unit == "bytes" ? "B/s"
                                               : s.unit + "/s";
  if (s.pmu == "weave_system" || s.pmu == "weave_process") {
    if (is({"cpu_busy", "cpu_iowait", "cpu_time"})) return Place{3, "CPU", "cores"};
    if (is({"memory_used", "rss"})) return Place{4, "Memory", unit};
    return std::nullopt;
  }
  if (s.pmu == "weave_disk")
    return s.unit == "bytes" ? std::optional(Place{5, "Disk", unit}) : std::nullopt;
  if (s.pmu == "weave_net" || s.pmu == "weave_rdma")
    return s.unit == "bytes" ? std::optional(Place{6, "Network", unit}) : std::nullopt;
  if (s.pmu == "weave_ethtool" || s.name.starts_with("l3_latency") || s.name.ends_with("limit"))
    return std::nullopt;
  if (s.pmu == "weave_uncore" || s.pmu == "weave_hsmp") return Place{2, "Uncore", unit};
  if (s.pmu.empty()) return Place{0, "The program's " + elide(printable(s.name), 40), unit};
  return Place{1, s.simulated ? "GPU counters (simulated)" : "GPU counters", unit};
}

// Returns its area, by which the lines worth drawing are chosen.
double fill(Line& line, const analysis::Analyses& from, uint32_t id, const Chart& chart) {
  const Series& series = from.trace.series[id];
  const timeline::Interval extent = from.selection.extent();
  const auto bin_of = [&](uint64_t time) {
    const double share =
        static_cast<double>(std::clamp(time, extent.start, extent.end) - extent.start) / 1e9 /
        chart.seconds;
    return std::min(static_cast<size_t>(share * static_cast<double>(chart.bins)), chart.bins - 1);
  };
  line.peaks.assign(chart.bins, NAN);
  double area = 0;
  analysis::Step open{};
  const auto flush = [&] {
    const uint64_t length = open.end - open.start;
    if (open.end < extent.start || open.start > extent.end || (length == 0 && !series.gauge))
      return;
    const auto value = static_cast<double>(series.gauge ? open.amount : open.amount * 1e9 / length);
    area += std::fabs(value) * static_cast<double>(length + 1);
    for (size_t bin = bin_of(open.start); bin <= bin_of(open.end); ++bin)
      line.peaks[bin] = std::fmax(line.peaks[bin], value);
  };
  analysis::for_each_step(from.trace, id, [&](const analysis::Step& step) {
    if (series.unit == "s" && !series.gauge && step.start == open.end &&
        open.end - open.start < kTickedStepNs && step.end - step.start < kTickedStepNs) {
      open = {open.start, step.end, open.amount + step.amount, true};
    } else {
      flush();
      open = step;
    }
  });
  flush();
  return area;
}

}  // namespace

void add_line_panels(const analysis::Analyses& from, const analysis::Report& report, Chart& chart) {
  std::map<Place, std::multimap<double, Line, std::greater<>>> places;
  for (uint32_t id = 0; id < from.trace.series.size(); ++id) {
    const Series& series = from.trace.series[id];
    const std::optional<Place> place = place_of(series);
    if (!place || !from.selection.has_series(series)) continue;
    const std::string name = series.of_process
                                 ? fmt::format("{} {}", series.instance, series.device.value_or(0))
                                 : series.instance + " " + series.name;
    Line line = {elide(printable(report.one_host ? name : series.host + " " + name), 48), 0, {}};
    const double area = fill(line, from, id, chart);
    if (!(area > 0)) continue;
    auto& lines = places[*place];
    lines.emplace(area, std::move(line));
    if (lines.size() > std::size(kColours)) lines.erase(std::prev(lines.end()));
  }
  for (auto& [place, lines] : places) {
    if (place.order == 0 && chart.panels.size() >= kMostPanels / 2) continue;
    Panel& panel = chart.panels.emplace_back(Panel{place.title, printable(place.unit)});
    for (auto& [area, line] : lines) {
      line.colour = kColours[panel.lines.size()];
      panel.lines.push_back(std::move(line));
    }
  }
}

}  // namespace weave::output
