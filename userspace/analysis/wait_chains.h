// Follows waits from thread to thread.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "analysis/idle_slice.h"
#include "timeline/trace.h"

namespace weave::analysis {

class OwnCode;
class Threads;

// Whether the thread is in a queue, or waits for a condition. One that wants a mutex is not.
bool is_in_queue(const symbols::Stacks& stacks, symbols::StackId stack);

class WaitChains {
 public:
  WaitChains(const timeline::Trace& trace, Threads& threads, OwnCode& own_code)
      : trace_(trace), threads_(threads), own_code_(own_code) {}

  // Appends slices for what kept the thread from launching during `time`. Where it only waited to
  // be given work, or did not exist, they are those of the thread that it depended on.
  void split(timeline::TaskId pid, timeline::TaskId tid, timeline::Interval time,
             std::vector<IdleSlice>& slices);

  // Calls visit(pid, slice) for what the threads at the root of a wait were doing during it. Where
  // the waker was itself waiting, its own waker is asked, and so on.
  using Visit = std::function<void(timeline::TaskId, const IdleSlice&)>;
  void follow(const IdleSlice& wait, const Visit& visit);

 private:
  struct ThreadIds {
    timeline::TaskId pid = 0, tid = 0;
  };

  ThreadIds find_giver(timeline::TaskId pid, const IdleSlice& slice);
  bool waits_for_work(timeline::TaskId pid, const IdleSlice& slice);
  bool can_go_on_to(timeline::TaskId tid) const;

  const timeline::Trace& trace_;
  Threads& threads_;
  OwnCode& own_code_;
  std::vector<timeline::TaskId> chain_;  // The threads that have led to the present one.
};

}  // namespace weave::analysis
