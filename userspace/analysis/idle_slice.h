// The unit in which idle time is explained.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/cause.h"
#include "symbols/stacks.h"
#include "timeline/task_id.h"

namespace weave::analysis {

inline constexpr uint32_t kNoCall = UINT32_MAX;

// A stretch of time with one cause and one stack.
struct IdleSlice {
  uint64_t start = 0, end = 0;
  Cause cause = Cause::kUnknown;
  symbols::StackId stack = symbols::kNoStack;
  MissingData missing = MissingData::kNothing;
  uint32_t call = kNoCall;  // For kApiCall, the id of the call's name in Trace::names.
  // The thread that ended this wait. These are 0 if that was an interrupt or is not known.
  timeline::TaskId waker_pid = 0, waker_tid = 0;
  // A CPU sample stands for one sampling period. If the thread computed for less than that, this is
  // the rest of the period. It belongs to other short runs, which happened to get no sample.
  uint64_t spare_sample_ns = 0;
};

// Use this in place of push_back for a slice that has just been made. push_back would read it back
// from the stack in wide loads, which stall on the narrow stores that filled it.
[[gnu::always_inline]] inline void append(std::vector<IdleSlice>& slices, const IdleSlice& slice) {
  slices.emplace_back() = slice;
}

}  // namespace weave::analysis
