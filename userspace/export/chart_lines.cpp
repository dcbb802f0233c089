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
#include "export/chart.h"
#include "symbols/distinct_names.h"

namespace weave::exporters {
namespace {

using analysis::CounterInterval;
using timeline::Series;

// A panel has as many lines as there are colours.
constexpr Colour kLineColours[] = {0x1f77b4, 0xff7f0e, 0x2ca02c, 0xd62728, 0x9467bd, 0x8c564b};

// A program may have any number of counters. They get no more panels once the chart has this many.
constexpr size_t kMaxPanelsForProgram = 7;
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
  for (size_t i = 0; i < lines.size(); ++i) lines[i].name = names[i];
}

// Finds the highest value of one series in each bin, and the area under its line.
class PeakFinder {
 public:
  PeakFinder(const Series& series, timeline::Interval extent, const Chart& chart)
      : is_gauge_(series.gauge),
        counts_time_(series.unit == "s" && !series.gauge),
        extent_(extent),
        seconds_(chart.seconds),
        peaks_(chart.bins, NAN) {}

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

  size_t bin_of(uint64_t time) const {
    const uint64_t ns = std::clamp(time, extent_.start, extent_.end) - extent_.start;
    const double share = static_cast<double>(ns) / 1e9 / seconds_;
    return std::min(static_cast<size_t>(share * static_cast<double>(peaks_.size())),
                    peaks_.size() - 1);
  }

  void draw(const CounterInterval& interval) {
    if (interval.end < extent_.start || interval.start > extent_.end) return;
    const uint64_t length = interval.end - interval.start;
    if (length == 0 && !is_gauge_) return;
    const auto value =
        static_cast<double>(is_gauge_ ? interval.amount : interval.amount * 1e9 / length);
    // The extra nanosecond gives some area to a gauge that was read only once.
    area_ += std::fabs(value) * static_cast<double>(length + 1);
    for (size_t bin = bin_of(interval.start); bin <= bin_of(interval.end); ++bin)
      peaks_[bin] = std::fmax(peaks_[bin], value);
  }

  bool is_gauge_, counts_time_;
  timeline::Interval extent_;
  double seconds_;
  std::vector<double> peaks_;
  double area_ = 0;
  CounterInterval pending_{};
};

}  // namespace

// Each panel keeps the lines that have the most area under them.
void add_line_panels(const analysis::Analyses& analyses, const analysis::Report& report,
                     Chart& chart) {
  using LinesByArea = std::multimap<double, Line, std::greater<>>;
  std::map<PanelKey, LinesByArea> panels;
  for (uint32_t id = 0; id < analyses.trace.series.size(); ++id) {
    const Series& series = analyses.trace.series[id];
    const std::optional<PanelKey> key = panel_of(series);
    if (!key || !analyses.selection.has_series(series)) continue;
    PeakFinder finder(series, analyses.selection.extent(), chart);
    analysis::for_each_counter_interval(
        analyses.trace, id, [&](const CounterInterval& interval) { finder.add(interval); });
    Line line = {.name = line_name(series, report.one_host), .peaks = finder.finish()};
    if (std::isnan(finder.area()) || finder.area() == 0) continue;
    LinesByArea& lines = panels[*key];
    lines.emplace(finder.area(), std::move(line));
    if (lines.size() > std::size(kLineColours)) lines.erase(std::prev(lines.end()));
  }

  for (auto& [key, lines] : panels) {
    if (key.topic == Topic::kProgram && chart.panels.size() >= kMaxPanelsForProgram) continue;
    Panel panel = {.title = key.title, .unit = printable(key.unit)};
    for (auto& [area, line] : lines) {
      line.colour = kLineColours[panel.lines.size()];
      panel.lines.push_back(std::move(line));
    }
    shorten_names(panel.lines);
    chart.panels.push_back(std::move(panel));
  }
}

}  // namespace weave::exporters
