// Relates the clock that stamps perf's records to CLOCK_BOOTTIME, which stamps ours. Both are the
// host's, also if we run in a time namespace.
#pragma once

#include <cstdint>
#include <ctime>

namespace weave::record {

class PerfClock {
 public:
  explicit PerfClock(clockid_t clock);

  // Call this now and then, since the clocks move apart when the machine is suspended.
  void compare_clocks();

  uint64_t boottime_now() const;
  uint64_t now() const { return from_boottime(boottime_now()); }
  uint64_t from_boottime(uint64_t time) const { return time + difference_; }
  // Takes a time that now_ns() gave in this process.
  uint64_t to_host_boottime(uint64_t time) const { return time == 0 ? 0 : time - boottime_offset_; }

 private:
  clockid_t clock_;
  // How far our time namespace's clocks are ahead of the host's.
  uint64_t boottime_offset_;
  uint64_t clock_offset_;
  uint64_t difference_ = 0;
};

}  // namespace weave::record
