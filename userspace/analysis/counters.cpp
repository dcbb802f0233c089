#include "analysis/counters.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/counter_intervals.h"
#include "analysis/selection.h"
#include "analysis/sort_rows.h"

namespace weave::analysis {
namespace {

using timeline::CounterPoint;

constexpr double kNsPerSecond = 1e9;

// A program reports its increases in bursts, and the host counts in ticks. The rate between two
// such readings means little, so their peak rate is taken over windows of at least this length.
constexpr uint64_t kPeakWindowNs = 100'000'000;
// A burst between two quiet times may be shorter than a window. Its rate is taken over its own
// length, but over no less than this, which is the default time between two readings.
constexpr uint64_t kShortestBurstNs = 10'000'000;

// Fills in the counter's number of readings and its gaps. Returns whether it rises in bursts.
bool count_readings(std::span<const CounterPoint> points, const Selection& selection,
                    CounterSummary& counter) {
  bool is_bursty = counter.series.device.has_value();
  for (const CounterPoint& point : points) {
    const bool is_gap = point.kind == CounterPoint::Kind::kGap;
    if (!is_gap && !counter.gaps.empty() && !counter.gaps.back().end)
      counter.gaps.back().end = point.time;
    if (!selection.has_time(point.time)) continue;
    if (is_gap) {
      counter.gaps.push_back({point.time, std::nullopt});
    } else {
      ++counter.readings;
    }
    if (point.kind == CounterPoint::Kind::kIncrease) is_bursty = true;
  }
  return is_bursty;
}

// Works out a counter's total, mean and peak from its intervals.
class Statistics {
 public:
  Statistics(CounterSummary& counter, uint64_t peak_window_ns)
      : counter_(counter), peak_window_ns_(peak_window_ns) {}

  // `selected_ns` is how much of the interval is selected.
  void add(const CounterInterval& interval, uint64_t selected_ns) {
    counter_.covered += selected_ns;
    if (counter_.series.gauge) {
      add_level(interval.amount, selected_ns);
    } else {
      add_increase(interval, selected_ns);
    }
  }

  void finish() {
    if (counter_.covered == 0) return;
    end_burst();
    const long double mean = sum_ / counter_.covered;
    if (counter_.series.gauge) {
      counter_.mean = static_cast<double>(mean);
    } else {
      counter_.mean = static_cast<double>(mean * kNsPerSecond);
      // A series that is shorter than one window has no other peak.
      raise_max(mean * kNsPerSecond);
    }
  }

 private:
  void add_level(long double level, uint64_t selected_ns) {
    sum_ += level * selected_ns;
    // If the readings turn out to cover no time, the last level stands in for the mean.
    counter_.mean = static_cast<double>(level);
    raise_max(level);
  }

  void add_increase(const CounterInterval& interval, uint64_t selected_ns) {
    const uint64_t length = interval.end - interval.start;
    const long double increase =
        selected_ns == length ? interval.amount : interval.amount * selected_ns / length;
    counter_.total = counter_.total.value_or(0) + increase;
    // An increase with no reading before it took an unknown time, so it counts towards no rate.
    if (interval.follows) sum_ += increase;

    // A long quiet time starts a new window, or it would water down the burst that follows it.
    const bool is_long_quiet = interval.held && length >= kPeakWindowNs;
    if (!interval.follows || is_long_quiet) {
      end_burst();
      window_.follows_quiet = is_long_quiet;
      return;
    }
    window_.increase += increase;
    window_.ns += selected_ns;
    if (window_.ns < peak_window_ns_) return;
    raise_max(window_.increase / window_.ns * kNsPerSecond);
    window_ = {};
  }

  // Counts a window that ended before it was full. A counter of time rises in ticks even within a
  // burst, so its increase is always spread over a whole window.
  void end_burst() {
    const bool has_own_length = window_.follows_quiet && counter_.series.unit != "s";
    const uint64_t ns = std::max(window_.ns, has_own_length ? kShortestBurstNs : kPeakWindowNs);
    if (window_.ns > 0 && window_.increase > 0) raise_max(window_.increase / ns * kNsPerSecond);
    window_ = {};
  }

  void raise_max(long double candidate) {
    const auto value = static_cast<double>(candidate);
    counter_.max = std::max(counter_.max.value_or(value), value);
  }

  struct Window {
    long double increase = 0;
    uint64_t ns = 0;
    bool follows_quiet = false;
  };

  CounterSummary& counter_;
  const uint64_t peak_window_ns_;
  long double sum_ = 0;  // Divided by the covered time, this gives the mean.
  Window window_;
};

CounterSummary summarise(const timeline::Trace& trace, uint32_t series,
                         const Selection& selection) {
  CounterSummary counter;
  counter.series = trace.series[series];
  const bool is_bursty = count_readings(points_of(trace, series), selection, counter);
  Statistics statistics(counter, is_bursty ? kPeakWindowNs : 1);
  for_each_counter_interval(trace, series, [&](const CounterInterval& interval) {
    const uint64_t selected_ns = selection.overlap(interval.start, interval.end);
    const bool is_instant = interval.start == interval.end;
    if (is_instant ? selection.has_time(interval.end) : selected_ns > 0)
      statistics.add(interval, selected_ns);
  });
  statistics.finish();
  return counter;
}

bool is_listed_before(const CounterSummary& first, const CounterSummary& second) {
  const timeline::Series &a = first.series, &b = second.series;
  if (a.pmu != b.pmu) return a.pmu < b.pmu;
  if (a.name != b.name) return a.name < b.name;
  // Shorter names come first, which puts gpu2 before gpu10.
  if (a.instance.size() != b.instance.size()) return a.instance.size() < b.instance.size();
  return a.instance < b.instance;
}

}  // namespace

std::vector<CounterSummary> summarise_counters(const timeline::Trace& trace,
                                               const Selection& selection, Warnings& warnings) {
  std::vector<CounterSummary> counters;
  size_t provider_gaps = 0;
  for (uint32_t series = 0; series < trace.series.size(); ++series) {
    if (!selection.has_series(trace.series[series])) continue;
    CounterSummary counter = summarise(trace, series, selection);
    // The gaps of the series that `record` samples are among the losses, and `serve` cannot help.
    if (!counter.series.device) provider_gaps += counter.gaps.size();
    if (selection.is_all_time() || counter.mean || counter.total)
      counters.push_back(std::move(counter));
  }
  sort_rows(counters, is_listed_before);
  if (provider_gaps > 0) {
    warnings.push_back(fmt::format(
        "counters have {} gaps, whose counts are missing from the totals. Keep 'perf weave serve' "
        "running, and see its messages.",
        provider_gaps));
  }
  return counters;
}

}  // namespace weave::analysis
