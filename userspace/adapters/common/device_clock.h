// Converts a device's timestamps to CLOCK_BOOTTIME.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace weave::adapters {

// The runtime stamps a command with the device's clock at some instant during the call that submits
// it. We know when that call ran, so each command tells us that the offset between the two clocks
// lies between call_start - stamp and call_end - stamp.
//
// We keep one estimate of the offset, and move it just enough to lie within the latest command's
// bounds. That follows a drifting clock, and no command can appear to start before its call.
//
// Some devices use one of the host's own clocks, whose offset we can measure exactly. So the
// estimate starts from the offset of the first host clock that has fitted every command so far.
class DeviceClock {
 public:
  // Returns what to add to the device times of a command that was stamped during the given call.
  int64_t offset_for(uint64_t stamp, uint64_t call_start, uint64_t call_end);

  // Does the same with host offsets that the caller has measured. Each is CLOCK_BOOTTIME minus one
  // of the host clocks that the device might use.
  int64_t offset_for(uint64_t stamp, uint64_t call_start, uint64_t call_end,
                     std::span<const int64_t> host_offsets);

 private:
  std::optional<int64_t> offset_;
  uint32_t ruled_out_ = 0;  // A bit for each host clock that some command did not fit.
  std::vector<int64_t> host_offsets_;
  uint64_t host_offsets_time_ = 0;
};

}  // namespace weave::adapters
