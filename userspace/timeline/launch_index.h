// Finds the API call that launched a GPU slice, by their correlation id.
#pragma once

#include <span>

#include "base/spill_sorter.h"
#include "timeline/trace.h"

namespace weave::timeline {

// A thread's calls mostly have ids that rise in small steps, so one entry of the index can stand
// for many of them. That keeps the index of even a long recording in memory.
class LaunchIndex {
 public:
  void build(std::span<const ThreadSlice> calls);
  // `calls` are those that the index was built from. See Trace::launch_of().
  const ThreadSlice* find(std::span<const ThreadSlice> calls, const GpuSlice& slice) const;

 private:
  // Neighbouring calls of one emitter, whose ids rise and all lie in one block of 16 numbers.
  struct Stretch {
    uint64_t block = 0;
    uint32_t emitter = 0;
    uint32_t first_call = 0;  // An index into the calls.
    uint32_t ids = 0;         // It has a bit for each number of the block that one of them has.

    bool operator<(const Stretch& other) const {
      return emitter != other.emitter ? emitter < other.emitter : block < other.block;
    }
  };

  SpillSorter<Stretch> storage_;
  std::span<const Stretch> stretches_;
};

}  // namespace weave::timeline
