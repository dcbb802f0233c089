// Turns the scheduler's transitions into thread states: running, runnable or blocked, and absent
// before the thread has started and after it has ended.
#pragma once

#include <cstdint>
#include <span>

#include "analysis/cause.h"
#include "base/spill_sorter.h"
#include "timeline/trace.h"

namespace weave::analysis {

// A state lasts until the thread's next one starts. A thread's first state starts at time 0, and
// its last one never ends.
struct ThreadState {
  enum class Kind : uint8_t { kUnknown, kRunning, kRunnable, kBlocked, kAbsent };

  uint64_t start = 0;
  timeline::TaskId tid = 0;
  timeline::StackId stack = timeline::kNoStack;  // Where the thread left its CPU, if it has.
  Kind kind = Kind::kUnknown;

  // Only a blocked thread has these. The waker is 0 if it was an interrupt or is not known. For an
  // absent thread it is the parent, and for a wait for the GIL it is the holder.
  Cause cause = Cause::kUnknown;
  MissingData missing = MissingData::kNothing;
  timeline::TaskId waker_pid = 0, waker_tid = 0;

  uint32_t rival = 0;  // For a runnable thread, an index into Trace::rivals.

  bool operator<(const ThreadState& other) const {
    return tid != other.tid ? tid < other.tid : start < other.start;
  }
};

class ThreadStates {
 public:
  explicit ThreadStates(const timeline::Trace& trace);

  // The thread's states in order of time. There are none if the trace does not show when it ran.
  std::span<const ThreadState> of(timeline::TaskId tid) const;
  std::span<const ThreadState> all() const { return states_; }

 private:
  SpillSorter<ThreadState> storage_;
  std::span<const ThreadState> states_;
};

}  // namespace weave::analysis
