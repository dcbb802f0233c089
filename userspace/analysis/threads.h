// What each thread was doing at any instant.
#pragma once

#include "analysis/cause.h"
#include "timeline/trace.h"

namespace weave::analysis {

using timeline::Interval;
using timeline::StackId;

inline constexpr uint32_t kNoCall = UINT32_MAX;

// A stretch of one thread's time with one cause.
struct Piece {
  uint64_t start, end;
  Cause cause;
  StackId stack = timeline::kNoStack;
  Lack lack = Lack::kNothing;
  uint32_t call = kNoCall;  // The API call's name.
  // The thread that ended this wait; 0 if that was an interrupt or is not known.
  uint32_t waker_pid = 0, waker_tid = 0;
  // A sample in a run shorter than its period also stands for this much of the runs that got none.
  uint64_t stands_for = 0;
};

class Threads {
 public:
  explicit Threads(const timeline::Trace& trace);

  // Appends the pieces of [time.start, time.end), in order.
  void split(uint32_t tid, Interval time, std::vector<Piece>& pieces);

  // Of the thread's sample nearest to that time, if that is near at all.
  StackId stack_near(uint32_t tid, uint64_t time);
  // From an import's spans of functions.
  StackId context_at(uint32_t tid, uint64_t time);

 private:
  struct State {
    enum Kind : uint8_t { kUnknown, kRunning, kRunnable, kBlocked };

    uint64_t start;  // It lasts until the thread's next.
    uint32_t tid;
    StackId stack;
    uint32_t waker_pid, waker_tid;
    Kind kind;
    Cause cause;
    Lack lack;

    bool operator<(const State& other) const {
      return std::tie(tid, start) < std::tie(other.tid, other.start);
    }
  };
  struct Outermost {
    uint32_t index;
    bool operator<(const Outermost& other) const { return index < other.index; }
  };
  struct Thread {
    std::span<const State> states;
    std::span<const Outermost> calls;
    std::span<const timeline::Moment> samples, contexts;
    size_t state_hint = 0, call_hint = 0, sample_hint = 0, context_hint = 0;
    Lack lack = Lack::kNothing;  // Until it is looked up.
  };

  void add_states(std::span<const timeline::Moment> switches, Waits& waits);
  Thread& thread(uint32_t tid);
  void split_by_state(Thread& thread, Interval time, const timeline::Span* call,
                      std::vector<Piece>& pieces);
  void add_unknown(Thread& thread, Interval time, std::vector<Piece>& pieces);
  void name_run(Thread& thread, size_t first, std::vector<Piece>& pieces);
  std::span<const timeline::Moment> samples_in(Thread& thread, Interval time);

  const timeline::Trace& trace_;
  SpillSorter<State> state_list_;
  SpillSorter<Outermost> call_list_;
  std::span<const State> states_;
  std::span<const Outermost> calls_;
  FlatMap<Thread> threads_;
  std::vector<Piece> run_;
  std::vector<const timeline::Moment*> clock_samples_;
};

}  // namespace weave::analysis
