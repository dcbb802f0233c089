// Reads the system's clocks, in ns. libweave includes this, so it needs nothing but libc.
#pragma once

#include <cstdint>
#include <ctime>

namespace weave {

inline uint64_t clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(now.tv_nsec);
}

// Every time in our records is read from this clock.
inline uint64_t now_ns() { return clock_ns(CLOCK_BOOTTIME); }

}  // namespace weave
