#pragma once

#include <cstdint>
#include <vector>

#include "base/flat_map.h"

namespace weave::timeline {

// Maps perf's clock to CLOCK_BOOTTIME. Each of our records is a pair of readings, of which
// BOOTTIME's was taken first. So in any short while, the largest difference is the truest.
class Clock {
 public:
  void add_pair(uint64_t perf_time, uint64_t boottime) {
    if (perf_time == 0) return;
    Pair& best = best_[{perf_time >> kWhileBits, 0}];
    const auto offset = static_cast<int64_t>(boottime - perf_time);
    if (best.time == 0 || offset > best.offset) best = {perf_time, offset};
  }

  // Once all pairs are in. CLOCK_MONOTONIC does not drift from ours; it only stops in a suspend.
  void settle(bool monotonic);

  // With no pairs, times stay as they are.
  uint64_t to_boottime(uint64_t perf_time) const;

 private:
  static constexpr int kWhileBits = 27;  // 134 ms

  struct Pair {
    uint64_t time = 0;
    int64_t offset = 0;
  };

  FlatMap<Pair> best_;
  std::vector<Pair> pairs_;
};

}  // namespace weave::timeline
