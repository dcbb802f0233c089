// Answers what a thread was doing during some time, from its API calls, states and CPU samples.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "analysis/idle_slice.h"
#include "analysis/thread_states.h"
#include "base/flat_map.h"
#include "base/spill_sorter.h"
#include "timeline/trace.h"

namespace weave::analysis {

// Calls visit(part) for consecutive parts of the time. Asking about a long time part by part keeps
// the list of slices short. The parts grow if an impossible time would make them too many.
template <class Visit>
void for_each_part(timeline::Interval time, Visit visit, uint64_t part_ns = 1'000'000'000) {
  constexpr uint64_t kMaxParts = 1 << 16;
  const uint64_t stride = std::max(part_ns, (time.end - time.start) / kMaxParts);
  for (uint64_t start = time.start, end = 0; start < time.end; start = end) {
    end = start + std::min(stride, time.end - start);
    visit(timeline::Interval{start, end});
  }
}

// Questions may come in any order, but they are quickest when each is near the last one about the
// same thread. A copy shares the lists, and may be asked on another thread.
class Threads {
 public:
  explicit Threads(const timeline::Trace& trace);
  Threads(const Threads& other);
  ~Threads();

  // Appends slices that cover `time` exactly, in order.
  void split(timeline::TaskId tid, timeline::Interval time, std::vector<IdleSlice>& slices);

  // The stack from which the call was made, or kNoStack.
  timeline::StackId stack_of(const timeline::ThreadSlice& call);

  // The stack of the thread's sample that is nearest to the run's start, or kNoStack if none is
  // near.
  timeline::StackId stack_near(timeline::TaskId tid, timeline::Interval run);

  // kGc if Python was collecting garbage with this stack, and otherwise kHostCompute.
  Cause cause_of_computing(timeline::StackId stack);

  // Whether the trace has the thread's states or, as some imports do, its stack at every instant.
  bool is_known(timeline::TaskId tid) {
    const Thread& thread = find_thread(tid);
    return !thread.states.empty() || !thread.stack_changes.empty();
  }

  std::span<const ThreadState> all_states() const { return states_->all(); }

 private:
  // One thread's part of each list. A hint is where the last search in that list ended.
  struct Thread {
    bool is_looked_up = false;
    std::span<const ThreadState> states;
    std::span<const uint32_t> outermost_calls;
    std::span<const timeline::CpuSample> samples;
    bool has_python_samples = false;  // Those are then used, and perf's are not.
    std::span<const timeline::StackChange> stack_changes;
    size_t state_hint = 0, call_hint = 0, sample_hint = 0, stack_change_hint = 0;
  };

  Thread& find_thread(timeline::TaskId tid);
  static std::span<const timeline::CpuSample> samples_in(Thread& thread, timeline::Interval time);
  uint64_t sample_ns(const Thread& thread, const timeline::CpuSample& sample) const;

  void split_inside_call(Thread& thread, timeline::Interval time, const timeline::ThreadSlice& call,
                         std::vector<IdleSlice>& slices);
  void split_between_calls(Thread& thread, timeline::Interval time, std::vector<IdleSlice>& slices);
  void split_without_states(Thread& thread, timeline::Interval time,
                            std::vector<IdleSlice>& slices) const;
  void fill_stacks_from_samples(Thread& thread, size_t run_begin, std::vector<IdleSlice>& slices);

  const timeline::Trace& trace_;
  const MissingData why_no_states_;
  const std::shared_ptr<const ThreadStates> states_;
  const std::shared_ptr<SpillSorter<uint32_t>> outermost_call_storage_;
  std::span<const uint32_t> outermost_calls_;  // Indexes into Trace::calls.
  FlatMap<Thread> threads_;
  std::vector<Cause> computing_causes_;  // By stack. It has kUnknown until that is asked for.

  // fill_stacks_from_samples() reuses these, so that it need not allocate for each gap.
  std::vector<IdleSlice> run_;
  std::vector<const timeline::CpuSample*> clock_samples_;
};

}  // namespace weave::analysis
