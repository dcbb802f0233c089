// Measures how much selected time some slices cover. Time in which they overlap counts once.
#pragma once

#include <algorithm>
#include <cstdint>

#include "analysis/selection.h"
#include "timeline/trace.h"

namespace weave::analysis {

class Coverage {
 public:
  // Slices must be added in the order of their starts.
  void add(const timeline::GpuSlice& slice, const Selection& selection) {
    if (slice.end <= end_) return;
    ns_ += selection.overlap(std::max(slice.start, end_), slice.end);
    end_ = slice.end;
  }

  uint64_t ns() const { return ns_; }
  // The latest end of any slice so far.
  uint64_t end() const { return end_; }

 private:
  uint64_t ns_ = 0;
  uint64_t end_ = 0;
};

}  // namespace weave::analysis
