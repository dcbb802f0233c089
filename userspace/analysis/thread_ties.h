// Finds where one thread's progress depended on another's: wake-ups, and the barriers of ranks that
// communicate on the host, as with MPI.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "analysis/idle_slice.h"
#include "base/spill_sorter.h"
#include "timeline/trace.h"

namespace weave::analysis {

class Analyses;
class Threads;
struct ThreadState;

struct Tie {
  // Ties of the same time sort in this order.
  enum class Kind : uint8_t {
    kWakeup,
    kBarrier,  // All the ranks go on.
    kArrival,  // The thread begins to wait for the next barrier.
  };

  uint64_t time = 0;
  timeline::TaskId tid = 0, waker_tid = 0;
  Kind kind = Kind::kWakeup;
  bool is_birth = false;                         // The waker has started the thread.
  timeline::StackId stack = timeline::kNoStack;  // Where the thread arrived.

  bool operator<(const Tie& other) const {
    return time != other.time ? time < other.time : kind < other.kind;
  }
};

class ThreadTies {
 public:
  explicit ThreadTies(Analyses& analyses);

  std::span<const Tie> list;  // It is in order of time.

  // Whether the slice is part of a wait that ends with one of those wake-ups.
  bool is_tied(const IdleSlice& slice) const;

  // The threads that wait in the program's code or in Python, unlike the helpers of a GPU's
  // runtime.
  std::set<timeline::TaskId> program_threads;

  // The thread of each rank that takes part in the barriers. It is empty if there are none.
  struct RankThread {
    timeline::TaskId pid = 0, tid = 0;
    std::vector<timeline::Interval> waits = {};
    uint64_t waited_ns = 0;
  };
  std::vector<RankThread> rank_threads;

 private:
  bool is_tied(const ThreadState& wait, uint64_t end) const;
  void add_wakeups(Analyses& analyses);
  void add_barriers(Analyses& analyses);

  Threads& threads_;
  std::set<std::pair<timeline::TaskId, timeline::TaskId>> dependent_pairs_;  // A thread, its waker.
  SpillSorter<Tie> storage_;
};

}  // namespace weave::analysis
