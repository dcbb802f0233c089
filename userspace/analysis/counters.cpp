#include "analysis/counters.h"

#include <algorithm>

namespace weave::analysis {
namespace {

using timeline::CounterPoint;
using Kind = CounterPoint::Kind;

// Increases arrive in bursts, and the host counts in ticks, so a peak rate needs a window.
constexpr uint64_t kIncreaseWindowNs = 100'000'000;

// Takes one series' points in time order. Time in gaps counts towards no mean.
class Accumulator {
 public:
  explicit Accumulator(const timeline::Series& series) { counter_.series = series; }

  void add(const CounterPoint& point) {
    if (last_ && point.since > last_->time && point.since <= point.time)
      add({last_->value, 0, point.since, point.series, Kind::kReading});
    if (point.kind == Kind::kGap) {
      counter_.gaps.push_back({point.time, std::nullopt});
      last_.reset();
      return;
    }
    if (!counter_.gaps.empty() && !counter_.gaps.back().end) counter_.gaps.back().end = point.time;
    if (point.kind == Kind::kBaseline) last_.reset();
    ++counter_.readings;
    if (counter_.series.gauge) {
      add_level(point);
    } else {
      add_count(point);
    }
    last_ = point;
  }

  Counter finish() {
    if (covered_ > 0) {
      counter_.mean = static_cast<double>(sum_ / covered_ * (counter_.series.gauge ? 1 : 1e9));
      if (!counter_.series.gauge) raise_max(*counter_.mean);
    } else if (counter_.series.gauge && last_) {
      counter_.mean = static_cast<double>(last_->value);
    }
    return std::move(counter_);
  }

 private:
  // A program's level holds until it sets the next; a provider's covers the time since its last.
  void add_level(const CounterPoint& point) {
    raise_max(point.value);
    if (!last_) return;
    const uint64_t elapsed = point.time - last_->time;
    sum_ += (counter_.series.pmu.empty() ? last_->value : point.value) * elapsed;
    covered_ += elapsed;
  }

  void add_count(const CounterPoint& point) {
    // Going by running totals, a lost record loses nothing.
    const bool running = last_ && point.kind == Kind::kReading && point.value >= last_->value;
    const long double increase = running ? point.value - last_->value : point.increase;
    if (point.kind != Kind::kBaseline) counter_.total = counter_.total.value_or(0) + increase;
    if (!last_) {
      window_ns_ = 0;
      window_sum_ = 0;
      return;
    }

    const uint64_t elapsed = point.time - last_->time;
    sum_ += increase;
    covered_ += elapsed;
    window_sum_ += increase;
    window_ns_ += elapsed;
    if (window_ns_ >=
        (point.kind == Kind::kIncrease || counter_.series.device ? kIncreaseWindowNs : 1)) {
      raise_max(window_sum_ / window_ns_ * 1e9);
      window_ns_ = 0;
      window_sum_ = 0;
    }
  }

  void raise_max(long double value) {
    const auto rounded = static_cast<double>(value);
    counter_.max = std::max(counter_.max.value_or(rounded), rounded);
  }

  Counter counter_;
  std::optional<CounterPoint> last_;
  long double sum_ = 0;
  uint64_t covered_ = 0;
  long double window_sum_ = 0;
  uint64_t window_ns_ = 0;
};

}  // namespace

std::vector<Counter> CounterAnalysis::finish(timeline::Recording& recording) {
  std::vector<Accumulator> accumulators(recording.series.begin(), recording.series.end());
  points_.drain([&](const Point& point) { accumulators[point.series].add(point); });

  std::vector<Counter> counters;
  size_t gaps = 0;  // The recorder's are in the losses, and need no remedy.
  for (Accumulator& accumulator : accumulators) {
    const Counter& counter = counters.emplace_back(accumulator.finish());
    if (!counter.series.device) gaps += counter.gaps.size();
  }
  // Shorter instance names first puts gpu2 before gpu10.
  std::ranges::sort(counters, {}, [](const Counter& counter) {
    const timeline::Series& s = counter.series;
    return std::make_tuple(std::cref(s.pmu), std::cref(s.name), s.instance.size(),
                           std::cref(s.instance));
  });
  if (gaps > 0) {
    recording.warnings.push_back(fmt::format(
        "counters have {} gaps, whose counts are missing from the totals. Keep 'perf weave serve' "
        "running, and see its messages.",
        gaps));
  }
  return counters;
}

}  // namespace weave::analysis
