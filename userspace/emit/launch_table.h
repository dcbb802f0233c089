// The kernels and graphs that a process has launched, and whose end it has not yet heard of. The
// table lies in the process's ring, so the recorder can read it at any time, even after SIGKILL.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "uapi/weave_schema.h"

namespace weave::emit {

// A writer claims a slot by changing `launched_at` from kFree to kClaimed, fills it, and then
// stores the time. A reader that sees the same time before and after the other fields has a whole
// entry.
struct LaunchSlot {
  static constexpr uint64_t kFree = 0, kClaimed = 1;

  // The low bits of `flags`. From WEAVE_API_STACK_ID_SHIFT up, it holds the launch's stack id.
  static constexpr uint32_t kOfAmd = 1;  // The ids are those of AMD's streams.
  static constexpr uint32_t kGraph = 2;  // It is a whole graph, and has no kernel id.
  static constexpr uint32_t kOfCuda = 4;
  // The runtime may be holding back the record of this work, because other work has not ended.
  static constexpr uint32_t kMayHaveFinished = 8;
  // A forced flush has passed over it, so its record will never come.
  static constexpr uint32_t kGivenUp = 16;

  std::atomic<uint64_t> launched_at;  // On the host's CLOCK_BOOTTIME.
  std::atomic<uint64_t> correlation;
  std::atomic<uint64_t> kernel_id;  // It is 0 if the runtime did not name the kernel.
  std::atomic<uint32_t> agent;
  std::atomic<uint32_t> flags;
};
static_assert(sizeof(LaunchSlot) == 32);

struct LaunchTable {
  static constexpr size_t kSlots = 4096;

  // Until this is set, the recorder leaves the slots alone, so that they take no memory.
  std::atomic<uint32_t> is_used;
  // The recorder raises the first to ask which work is really unfinished. The adapter copies it to
  // the second when it has found out what it can.
  std::atomic<uint32_t> questions, answers;
  uint64_t clock_offset;  // How far the process's clock is ahead of the host's.
  alignas(64) LaunchSlot slots[kSlots];
};

}  // namespace weave::emit
