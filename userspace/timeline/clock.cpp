#include "timeline/clock.h"

#include <algorithm>

namespace weave::timeline {
namespace {

// A step in the offset of at least this much is a suspend, and neither drift nor a late reading.
constexpr long double kSuspendNs = 200e6;
// NTP slews a clock by at most this rate.
constexpr long double kMaxDrift = 500e-6;

}  // namespace

// Even the best pair of a window may have been read across a preemption. Its offset then lies
// further below its neighbour's than drift can explain, and it takes the neighbour's instead. One
// pass in each direction carries a good offset along a whole run of bad ones.
void Clock::settle(bool monotonic) {
  for (const auto& [window, pair] : best_in_window_.entries()) pairs_.push_back(pair);
  std::sort(pairs_.begin(), pairs_.end(),
            [](const Pair& a, const Pair& b) { return a.perf_time < b.perf_time; });

  const auto correct = [&](Pair& pair, const Pair& neighbour) {
    const long double apart = std::max(pair.perf_time, neighbour.perf_time) -
                              std::min(pair.perf_time, neighbour.perf_time);
    const long double below = static_cast<long double>(neighbour.offset) - pair.offset;
    if (below > (monotonic ? 0 : apart * kMaxDrift) && below < kSuspendNs)
      pair.offset = neighbour.offset;
  };
  for (size_t i = 1; i < pairs_.size(); ++i) correct(pairs_[i], pairs_[i - 1]);
  for (size_t i = pairs_.size(); i-- > 1;) correct(pairs_[i - 1], pairs_[i]);
}

uint64_t Clock::to_boottime(uint64_t perf_time) const {
  if (pairs_.empty()) return perf_time;
  const auto after = std::partition_point(
      pairs_.begin(), pairs_.end(), [&](const Pair& pair) { return pair.perf_time <= perf_time; });
  const Pair& before = after == pairs_.begin() ? *after : after[-1];
  const uint64_t time = perf_time + static_cast<uint64_t>(before.offset);
  if (after == pairs_.begin() || after == pairs_.end() || after->offset == before.offset)
    return time;

  // Drift is spread evenly between the two pairs. A suspend is put at the later one.
  const long double change = static_cast<long double>(after->offset) - before.offset;
  if (change <= -kSuspendNs || change >= kSuspendNs) return time;
  const long double drift =
      change * (perf_time - before.perf_time) / (after->perf_time - before.perf_time);
  return time + static_cast<uint64_t>(static_cast<int64_t>(drift));
}

}  // namespace weave::timeline
