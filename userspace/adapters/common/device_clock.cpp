#include "adapters/common/device_clock.h"

#include <algorithm>
#include <limits>

#include "base/clock.h"

namespace weave::adapters {
namespace {

// NTP moves the host's clocks against each other, so their offsets are measured again this often.
constexpr uint64_t kRemeasureNs = 20'000'000;

// We see a command when it ends, by which time the host offsets have moved. NTP slews by at most
// 500 ppm, so this tolerance covers a command that took 200 ms.
constexpr int64_t kToleranceNs = 100'000;

// Reads the clock between two readings of CLOCK_BOOTTIME, and takes it to lie halfway between them.
// The thread may be preempted meanwhile, so the quickest of three attempts is used.
int64_t measure_offset(clockid_t clock) {
  uint64_t narrowest = std::numeric_limits<uint64_t>::max();
  int64_t offset = 0;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const uint64_t before = now_ns();
    const uint64_t reading = clock_ns(clock);
    const uint64_t width = now_ns() - before;
    if (width < narrowest) {
      narrowest = width;
      offset = static_cast<int64_t>(before + width / 2 - reading);
    }
  }
  return offset;
}

}  // namespace

int64_t DeviceClock::offset_for(uint64_t stamp, uint64_t call_start, uint64_t call_end) {
  if (const uint64_t now = now_ns();
      host_offsets_.empty() || now - host_offsets_time_ > kRemeasureNs) {
    host_offsets_ = {measure_offset(CLOCK_MONOTONIC_RAW), measure_offset(CLOCK_MONOTONIC),
                     measure_offset(CLOCK_REALTIME)};
    host_offsets_time_ = now;
  }
  return offset_for(stamp, call_start, call_end, host_offsets_);
}

int64_t DeviceClock::offset_for(uint64_t stamp, uint64_t call_start, uint64_t call_end,
                                std::span<const int64_t> host_offsets) {
  const auto low = static_cast<int64_t>(call_start - stamp);
  const auto high = std::max(low, static_cast<int64_t>(call_end - stamp));

  // The loop runs backwards, so that the first clock that still fits is the last to set the offset.
  for (size_t i = host_offsets.size(); i-- > 0;) {
    if (host_offsets[i] + kToleranceNs < low || host_offsets[i] - kToleranceNs > high)
      ruled_out_ |= 1U << i;
    if ((ruled_out_ & 1U << i) == 0) offset_ = host_offsets[i];
  }
  offset_ = std::clamp(offset_.value_or(low), low, high);
  return *offset_;
}

}  // namespace weave::adapters
