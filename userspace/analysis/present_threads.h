// Says what threads were doing at one instant, and since when.
//
// A thread that retries a wait, or spins, is in a different state at every instant. So its present
// activity is the one that took most of the last fifth of a second.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/ending.h"
#include "analysis/idle_slice.h"
#include "analysis/thread_states.h"
#include "timeline/trace.h"

namespace weave::analysis {

class PresentThreads {
 public:
  explicit PresentThreads(Analyses& analyses);

  std::span<const ThreadState> states_of(timeline::TaskId tid) const;
  // When the thread exited. It is empty if it did not, or if the trace has no states of it.
  std::optional<uint64_t> exit_of(timeline::TaskId tid) const;

  // `time` is the recorded time, and ends at the instant. The result is empty if the thread did not
  // exist then.
  std::optional<PresentThread> describe(timeline::TaskId tid, timeline::Interval time);
  // The thread itself or, if it only waits to be given work, the one that would give it.
  timeline::TaskId giver_of(timeline::TaskId tid, timeline::Interval time);
  std::vector<AwaitedThread> awaited_by(timeline::TaskId tid, timeline::Interval time);

 private:
  // Slices that have the same key are the same activity.
  struct Key {
    Cause cause;
    uint32_t where, collective;

    auto operator<=>(const Key&) const = default;
  };

  timeline::ThreadOwner owner_of(timeline::TaskId tid) const;
  uint32_t collective_call(timeline::StackId stack);
  Key key_of(const IdleSlice& slice);
  IdleSlice present_slice(timeline::TaskId tid, timeline::Interval time);
  uint64_t start_of(const IdleSlice& present, timeline::Interval time);
  timeline::TaskId last_waker(const IdleSlice& wait);

  Analyses& analyses_;
  const timeline::Trace& trace_;
};

}  // namespace weave::analysis
