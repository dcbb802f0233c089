// Makes the chart's panels of lines, which show counters.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <compare>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "analysis/counter_intervals.h"
#include "base/text.h"
#include "export/chart_maker.h"
#include "symbols/distinct_names.h"

namespace weave::exporters {
namespace {

using analysis::CounterInterval;
using timeline::Series;

// A panel has as many lines as there are colours.
constexpr Colour kLineColours[] = {0x1f77b4, 0xff7f0e, 0x2ca02c, 0xd62728, 0x9467bd, 0x8c564b};

// A program may have any number of counters, and only so many get a panel.
constexpr size_t kMaxPanelsForProgram = 5;
constexpr size_t kMaxTitleWidth = 40;
constexpr size_t kMaxLineNameWidth = 48;

// The kernel counts CPU time in ticks, so an interval shorter than this shows mostly rounding.
constexpr uint64_t kMinTimeIntervalNs = 60'000'000;

// Panels are drawn in this order.
enum class Topic { kProgram, kGpu, kUncore, kCpu, kMemory, kDisk, kNetwork };

// The series that have the same key share a panel.
struct PanelKey {
  Topic topic;
  std::string title, unit;

  auto operator<=>(const PanelKey&) const = default;
};

// A gauge is drawn as its level, and a counter as its rate.
std::string drawn_unit(const Series& series) {
  std::string unit = series.unit == "bytes" ? "B" : series.unit;
  if (series.gauge) return unit;
  return unit == "J" ? "W" : unit + "/s";
}

// Returns nothing for a series that is not drawn.
std::optional<PanelKey> panel_of(const Series& series) {
  const std::string& pmu = series.pmu;
  const std::string& name = series.name;
  const auto panel = [&](Topic topic, std::string title) {
    return PanelKey{topic, std::move(title), drawn_unit(series)};
  };
  if (pmu == "weave_system" || pmu == "weave_process") {
    if (name == "cpu_busy" || name == "cpu_iowait" || name == "cpu_time")
      return PanelKey{Topic::kCpu, "CPU", "cores"};
    if (name == "memory_used" || name == "rss") return panel(Topic::kMemory, "Memory");
    return std::nullopt;
  }
  if (pmu == "weave_disk" || pmu == "weave_net" || pmu == "weave_rdma") {
    if (series.unit != "bytes") return std::nullopt;
    return pmu == "weave_disk" ? panel(Topic::kDisk, "Disk") : panel(Topic::kNetwork, "Network");
  }
  if (pmu == "weave_ethtool" || name.starts_with("l3_latency") || name.ends_with("limit"))
    return std::nullopt;
  if (pmu == "weave_uncore" || pmu == "weave_hsmp") return panel(Topic::kUncore, "Uncore");
  if (pmu.empty())
    return panel(Topic::kProgram, "The program's " + elide(printable(name), kMaxTitleWidth));
  return panel(Topic::kGpu, series.simulated ? "GPU counters (simulated)" : "GPU counters");
}

std::string line_name(const Series& series, bool one_host) {
  const std::string name = series.of_process
                               ? fmt::format("{} {}", series.instance, series.device.value_or(0))
                               : series.instance + " " + series.name;
  return one_host ? name : series.host + " " + name;
}

void shorten_names(std::vector<Line>& lines) {
  std::vector<std::string> names(lines.size());
  for (size_t i = 0; i < lines.size(); ++i) names[i] = lines[i].name;
  names = symbols::shorten_distinctly(names, kMaxLineNameWidth, symbols::shorten_text);
  number_repeats(names);
  for (size_t i = 0; i < lines.size(); ++i) lines[i].name = names[i];
}

// Finds the highest value of one series in each bin, and the area under its line.
class PeakFinder {
 public:
  PeakFinder(const Series& series, const Grid& grid, Interval extent)
      : is_gauge_(series.gauge),
        counts_time_(series.unit == "s" && !series.gauge),
        grid_(grid),
        extent_(extent),
        peaks_(grid.size(), NAN) {}

  // Each interval is held back until the next arrives, because short intervals of a counter of time
  // are joined until they are long enough.
  void add(const CounterInterval& interval) {
    if (counts_time_ && interval.start == pending_.end && is_short(pending_) &&
        is_short(interval)) {
      pending_.end = interval.end;
      pending_.amount += interval.amount;
    } else {
      draw(pending_);
      pending_ = interval;
    }
  }

  std::vector<double> finish() {
    draw(pending_);
    return std::move(peaks_);
  }

  double area() const { return area_; }

 private:
  static bool is_short(const CounterInterval& interval) {
    return interval.end - interval.start < kMinTimeIntervalNs;
  }

  void draw(const CounterInterval& interval) {
    if (interval.end < extent_.start || interval.start > extent_.end) return;
    const uint64_t length = interval.end - interval.start;
    if (length == 0 && !is_gauge_) return;
    const auto value =
        static_cast<double>(is_gauge_ ? interval.amount : interval.amount * 1e9 / length);
    // The extra nanosecond gives some area to a gauge that was read only once.
    area_ += std::fabs(value) * static_cast<double>(length + 1);
    for (size_t bin = grid_.cell_of(interval.start); bin <= grid_.cell_of(interval.end); ++bin)
      peaks_[bin] = std::fmax(peaks_[bin], value);
  }

  bool is_gauge_, counts_time_;
  Grid grid_;
  Interval extent_;
  std::vector<double> peaks_;
  double area_ = 0;
  CounterInterval pending_{};
};

}  // namespace

// Each panel keeps the lines that have the most area under them.
void add_line_panels(const analysis::Analyses& analyses, const analysis::Report& report,
                     size_t values, Chart& chart) {
  struct Candidates {
    std::multimap<double, Line, std::greater<>> by_area;
    size_t count = 0;
  };
  std::map<PanelKey, Candidates> panels;
  for (uint32_t id = 0; id < analyses.trace.series.size(); ++id) {
    const Series& series = analyses.trace.series[id];
    const std::optional<PanelKey> key = panel_of(series);
    if (!key || !analyses.selection.has_series(series)) continue;
    PeakFinder finder(series, Grid(chart.extent, values), chart.extent);
    analysis::for_each_counter_interval(
        analyses.trace, id, [&](const CounterInterval& interval) { finder.add(interval); });
    Line line = {.name = line_name(series, report.one_host), .peaks = finder.finish()};
    if (std::isnan(finder.area()) || finder.area() == 0) continue;
    auto& [by_area, count] = panels[*key];
    by_area.emplace(finder.area(), std::move(line));
    if (++count > std::size(kLineColours)) by_area.erase(std::prev(by_area.end()));
  }

  size_t of_program = 0;
  for (auto& [key, candidates] : panels) {
    if (key.topic == Topic::kProgram && ++of_program > kMaxPanelsForProgram) continue;
    Panel panel = {.title = key.title,
                   .unit = printable(key.unit),
                   .left_out = candidates.count - candidates.by_area.size()};
    for (auto& [area, line] : candidates.by_area) {
      line.colour = kLineColours[panel.lines.size()];
      panel.lines.push_back(std::move(line));
    }
    shorten_names(panel.lines);
    chart.panels.push_back(std::move(panel));
  }
  if (of_program > kMaxPanelsForProgram) {
    chart.notes.push_back(fmt::format("Only {} of the program's {} counters are drawn.",
                                      kMaxPanelsForProgram, of_program));
  }
}

}  // namespace weave::exporters
