#include "record/perf_clock.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/clock.h"
#include "base/file.h"
#include "base/strings.h"

namespace weave::record {
namespace {

// The file has a line for each clock that a namespace can shift, such as "boottime 5000 0".
uint64_t namespace_offset(clockid_t clock) {
  if (clock == CLOCK_REALTIME || clock == CLOCK_TAI) return 0;
  const std::string text = read_value("/proc/self/timens_offsets");
  const size_t line = text.find(clock == CLOCK_BOOTTIME ? "boottime" : "monotonic");
  if (line == std::string::npos) return 0;
  std::string_view rest = std::string_view(text).substr(line);
  take_word(rest);
  const int64_t seconds = to_number<int64_t>(take_word(rest)).value_or(0);
  return static_cast<uint64_t>(seconds) * 1'000'000'000 + to_number(take_word(rest)).value_or(0);
}

}  // namespace

PerfClock::PerfClock(clockid_t clock)
    : clock_(clock),
      boottime_offset_(namespace_offset(CLOCK_BOOTTIME)),
      clock_offset_(namespace_offset(clock)) {
  compare_clocks();
}

uint64_t PerfClock::boottime_now() const { return now_ns() - boottime_offset_; }

// perf's clock is read between two readings of ours, and that is repeated if we were interrupted.
// A change that is within the error of the comparison is ignored, so that times never jitter.
void PerfClock::compare_clocks() {
  constexpr int64_t kToleranceNs = 2000;
  constexpr int kAttempts = 100;
  for (int attempt = 1;; ++attempt) {
    const uint64_t before = boottime_now();
    const uint64_t perf_time = clock_ns(clock_) - clock_offset_;
    const auto elapsed = static_cast<int64_t>(boottime_now() - before);
    if (elapsed > kToleranceNs && attempt < kAttempts) continue;
    const uint64_t difference = perf_time - before - static_cast<uint64_t>(elapsed / 2);
    if (std::abs(static_cast<int64_t>(difference - difference_)) > std::max(kToleranceNs, elapsed))
      difference_ = difference;
    return;
  }
}

}  // namespace weave::record
