#include "timeline/clock.h"

#include <algorithm>

namespace weave::timeline {
namespace {

// A larger step is a suspend, and not drift or a late reading.
constexpr long double kStepNs = 200e6;
// NTP's limit.
constexpr long double kMaxDrift = 500e-6;

}  // namespace

void Clock::settle(bool monotonic) {
  for (const auto& [key, pair] : best_.entries()) pairs_.push_back(pair);
  std::ranges::sort(pairs_, {}, &Pair::time);
  // A pair that lies lower than its neighbour allows was taken across a preemption.
  const auto raise = [&](Pair& pair, const Pair& neighbour) {
    const long double apart =
        std::max(pair.time, neighbour.time) - std::min(pair.time, neighbour.time);
    const long double below = static_cast<long double>(neighbour.offset) - pair.offset;
    if (below > (monotonic ? 0 : apart * kMaxDrift) && below < kStepNs)
      pair.offset = neighbour.offset;
  };
  for (size_t i = 1; i < pairs_.size(); ++i) raise(pairs_[i], pairs_[i - 1]);
  for (size_t i = pairs_.size(); i-- > 1;) raise(pairs_[i - 1], pairs_[i]);
}

uint64_t Clock::to_boottime(uint64_t perf_time) const {
  if (pairs_.empty()) return perf_time;
  const auto after = std::ranges::upper_bound(pairs_, perf_time, {}, &Pair::time);
  const Pair& before = after == pairs_.begin() ? *after : after[-1];
  uint64_t time = perf_time + static_cast<uint64_t>(before.offset);
  if (after == pairs_.begin() || after == pairs_.end() || after->offset == before.offset)
    return time;
  const long double change = static_cast<long double>(after->offset) - before.offset;
  if (change > -kStepNs && change < kStepNs)
    time += static_cast<uint64_t>(
        static_cast<int64_t>(change * (perf_time - before.time) / (after->time - before.time)));
  return time;
}

}  // namespace weave::timeline
