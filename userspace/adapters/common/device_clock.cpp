#include "adapters/common/device_clock.h"

#include <algorithm>
#include <limits>

#include "emit/adapter_api.h"

namespace weave::adapters {
namespace {

constexpr uint64_t kRemeasureNs = 20'000'000;

// NTP slews by at most 500 ppm, which is this much in a command's 200 ms wait.
constexpr int64_t kDriftNs = 100'000;

// The narrowest of three brackets, as any one may have been preempted.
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
  if (const uint64_t now = now_ns(); host_offsets_.empty() || now - measured_at_ > kRemeasureNs) {
    host_offsets_ = {measure_offset(CLOCK_MONOTONIC_RAW), measure_offset(CLOCK_MONOTONIC),
                     measure_offset(CLOCK_REALTIME)};
    measured_at_ = now;
  }
  return offset_for(stamp, call_start, call_end, host_offsets_);
}

int64_t DeviceClock::offset_for(uint64_t stamp, uint64_t call_start, uint64_t call_end,
                                std::span<const int64_t> host_offsets) {
  const auto low = static_cast<int64_t>(call_start - stamp);
  const auto high = std::max(low, static_cast<int64_t>(call_end - stamp));

  // Backwards, so that the first clock still in the running wins.
  for (size_t i = host_offsets.size(); i-- > 0;) {
    if (host_offsets[i] + kDriftNs < low || host_offsets[i] - kDriftNs > high)
      ruled_out_ |= 1U << i;
    if ((ruled_out_ & 1U << i) == 0) offset_ = host_offsets[i];
  }
  offset_ = std::clamp(offset_.value_or(low), low, high);
  return *offset_;
}

}  // namespace weave::adapters
