// Maps perf's clock to CLOCK_BOOTTIME, by which all of our own records are timed.
//
// Each of our tracepoints reads BOOTTIME into its payload, and perf then stamps the sample with its
// own clock. So each record gives the offset between the two clocks, too low by the delay between
// the readings. Within a short window the clocks hardly drift, so the largest offset is the truest.
#pragma once

#include <cstdint>
#include <vector>

#include "base/flat_map.h"

namespace weave::timeline {

class Clock {
 public:
  void add_pair(uint64_t perf_time, uint64_t boottime) {
    if (perf_time == 0) return;
    Pair& best = best_in_window_[{perf_time >> kWindowBits, 0}];
    const auto offset = static_cast<int64_t>(boottime - perf_time);
    if (best.perf_time == 0 || offset > best.offset) best = {perf_time, offset};
  }

  // Call this once, after the last pair. `monotonic` says that perf's clock is CLOCK_MONOTONIC,
  // which never drifts from BOOTTIME, and only falls behind during a suspend.
  void settle(bool monotonic);

  // Interpolates between the pairs. If there are none, the time stays as it is.
  uint64_t to_boottime(uint64_t perf_time) const;

 private:
  // A window is 2^27 ns, which is 134 ms.
  static constexpr int kWindowBits = 27;

  struct Pair {
    uint64_t perf_time = 0;
    int64_t offset = 0;  // BOOTTIME minus perf's clock.
  };

  FlatMap<Pair> best_in_window_;
  std::vector<Pair> pairs_;  // The best of each window, in the order of time.
};

}  // namespace weave::timeline
