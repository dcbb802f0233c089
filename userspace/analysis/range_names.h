// Tells which range a thread was innermost in, for the time that has no frame to be named by.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/idle_slice.h"
#include "base/spill_sorter.h"
#include "timeline/trace.h"

namespace weave::analysis {

class RangeNames {
 public:
  explicit RangeNames(const timeline::Trace& trace) : RangeNames(trace.ranges) {}
  // It serves for a trace's operators and modules as well.
  explicit RangeNames(std::span<const timeline::ThreadSlice> ranges);

  // The id of the range's name, or kNoName.
  uint32_t at(timeline::TaskId tid, uint64_t time);
  // Appends the slice with its range filled in, and cut wherever that changes.
  void split(IdleSlice slice, std::vector<IdleSlice>& slices);

 private:
  // The thread is in this range until its next change.
  struct Change {
    uint64_t time;
    timeline::TaskId tid;
    uint32_t name;

    bool operator<(const Change& other) const {
      return tid != other.tid ? tid < other.tid : time < other.time;
    }
  };

  size_t first_change_after(timeline::TaskId tid, uint64_t time);

  SpillSorter<Change> storage_;
  std::span<const Change> changes_;
  size_t hint_ = 0;
};

}  // namespace weave::analysis
