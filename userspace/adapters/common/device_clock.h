// Converts a device's timestamps to CLOCK_BOOTTIME.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace weave::adapters {

// Each command is a clock pair: the runtime stamps it, on the device's clock, at some instant
// inside the call that submits it. So the offset lies in [call start, call end] - stamp.
//
// The offset is kept inside the latest such bracket. That follows drift, and no command can start
// before its call. Where the device's clock proves to be one of the host's, the host's own offset
// is the starting point, which is exact.
class DeviceClock {
 public:
  // What to add to the times of a command that was stamped within [call_start, call_end].
  int64_t offset_for(uint64_t stamp, uint64_t call_start, uint64_t call_end);

  // The same, given BOOTTIME minus each host clock that the device might use.
  int64_t offset_for(uint64_t stamp, uint64_t call_start, uint64_t call_end,
                     std::span<const int64_t> host_offsets);

 private:
  std::optional<int64_t> offset_;
  uint32_t ruled_out_ = 0;  // A bit for each host clock.
  std::vector<int64_t> host_offsets_;
  uint64_t measured_at_ = 0;
};

}  // namespace weave::adapters
