#include "analysis/thread_ties.h"

#include <algorithm>
#include <set>

#include "analysis/analyses.h"
#include "analysis/call_roles.h"
#include "analysis/threads.h"

namespace weave::analysis {
namespace {

using timeline::kNoStack;
using timeline::TaskId;

// A spinning wait is seen only through samples, so its ends are known to about this.
constexpr uint64_t kSampleErrorNs = 2'000'000;

struct RankWait {
  Interval time;
  TaskId tid;
  StackId stack;
};

// A wait goes on through anything short or nameless, since a sample may have lost its frames, and
// ends at an API call or at work of the program's own.
void find_waits_for_ranks(Analyses& analyses, TaskId tid, std::vector<RankWait>& waits) {
  const timeline::Trace& trace = analyses.trace;
  const auto transitions =
      timeline::equal_range_by(trace.transitions, tid, &timeline::SchedTransition::tid);
  if (transitions.empty()) return;

  std::vector<IdleSlice> slices;
  bool is_waiting = false;
  uint64_t other_ns = 0;
  for_each_part({transitions.front().time, transitions.back().time}, [&](Interval part) {
    slices.clear();
    analyses.gaps.threads().split(tid, part, slices);
    for (const IdleSlice& slice : slices) {
      if (analyses.code.is_communication(slice.stack) ||
          (slice.cause == Cause::kNetworkWait && trace.inputs.size() > 1)) {
        if (!is_waiting) waits.push_back({{slice.start, slice.end}, tid, slice.stack});
        waits.back().time.end = slice.end;
        is_waiting = true;
        other_ns = 0;
      } else if (slice.cause != Cause::kCpuStarved && slice.stack != kNoStack) {
        other_ns += slice.end - slice.start;
      }
      if (slice.cause == Cause::kApiCall || other_ns > kSampleErrorNs) is_waiting = false;
    }
  });
}

bool has_python_frame(const symbols::Stacks& stacks, StackId stack) {
  for (; stack != kNoStack; stack = stacks.caller(stack)) {
    if (stacks.top(stack).kind == symbols::Frame::Kind::kPython) return true;
  }
  return false;
}

bool is_birth(const ThreadState& wait) { return wait.kind == ThreadState::Kind::kAbsent; }

// A wait for the GIL or a disk is not for the thread that happens to end it. Nor is a very short
// one, which is mostly for a lock that the other thread held just then.
bool may_be_for_waker(const ThreadState& wait, uint64_t end) {
  constexpr uint64_t kShortestNs = 200'000;
  if (wait.waker_tid == 0 || wait.waker_tid == wait.tid) return false;
  return is_birth(wait) || (end - wait.start >= kShortestNs &&
                            (wait.cause == Cause::kLockWait || wait.cause == Cause::kIpcWait ||
                             wait.cause == Cause::kNetworkWait));
}

// Calls visit(state, end) for each state that has an end.
template <class Visit>
void for_each_state(std::span<const ThreadState> states, Visit visit) {
  for (size_t i = 0; i + 1 < states.size(); ++i) {
    if (states[i + 1].tid == states[i].tid) visit(states[i], states[i + 1].start);
  }
}

}  // namespace

ThreadTies::ThreadTies(Analyses& analyses) : threads_(analyses.gaps.threads()) {
  add_wakeups(analyses);
  add_barriers(analyses);
  list = storage_.sorted();
}

bool ThreadTies::is_tied(const ThreadState& wait, uint64_t end) const {
  return may_be_for_waker(wait, end) && threads_.is_known(wait.waker_tid) &&
         (is_birth(wait) || dependent_pairs_.contains({wait.tid, wait.waker_tid}));
}

bool ThreadTies::is_tied(const IdleSlice& slice) const {
  if (slice.waker_tid == 0) return false;
  const std::span<const ThreadState> states = threads_.all_states();
  const auto next = std::upper_bound(states.begin(), states.end(),
                                     ThreadState{.start = slice.start, .tid = slice.tid});
  return next != states.begin() && next != states.end() && next->tid == slice.tid &&
         is_tied(next[-1], next->start);
}

// One tie to a thread that goes its own way would cancel all the gain before it. So a thread
// depends only on those for which it waits 1 % of the run.
void ThreadTies::add_wakeups(Analyses& analyses) {
  if (analyses.trace.gpu_slices.empty()) return;
  const Interval run = analyses.trace.gpu_extent();
  FlatMap<uint64_t> waited_ns;
  for_each_state(threads_.all_states(), [&](const ThreadState& wait, uint64_t end) {
    if (may_be_for_waker(wait, end) && end > run.start && wait.start < run.end)
      waited_ns[{wait.tid, wait.waker_tid}] += end - wait.start;
  });
  for (const auto& [pair, ns] : waited_ns.entries()) {
    if (100 * ns >= run.end - run.start) dependent_pairs_.emplace(pair.first, pair.second);
  }

  for_each_state(threads_.all_states(), [&](const ThreadState& state, uint64_t end) {
    if (!is_tied(state, end)) return;
    storage_.add(
        {.time = end, .tid = state.tid, .waker_tid = state.waker_tid, .is_birth = is_birth(state)});
    if (!program_threads.contains(state.tid) &&
        (analyses.code.has_own_frame(state.stack) ||
         has_python_frame(analyses.trace.stacks, state.stack)))
      program_threads.insert(state.tid);
  });
}

// The last rank to arrive does not wait, and leaves no trace of its call. So whenever a wait ends,
// all the ranks are taken to have met. Waits that overlap are for the same barrier.
void ThreadTies::add_barriers(Analyses& analyses) {
  std::set<TaskId> pids(analyses.trace.slot_pids.begin(), analyses.trace.slot_pids.end());
  if (pids.size() < 2) return;
  std::vector<RankWait> waits;
  for (const TaskId pid : pids) {
    RankThread rank = {.pid = pid, .tid = analyses.roles().main_launcher_of(pid)};
    const size_t first = waits.size();
    find_waits_for_ranks(analyses, rank.tid, waits);
    for (const RankWait& wait : std::span(waits).subspan(first)) {
      rank.waits.push_back(wait.time);
      rank.waited_ns += analyses.selection.overlap(wait.time.start, wait.time.end);
    }
    rank_threads.push_back(std::move(rank));
  }
  if (waits.empty()) return rank_threads.clear();

  std::ranges::sort(waits, {}, [](const RankWait& wait) { return wait.time.end; });
  std::vector<uint64_t> barriers;
  for (const RankWait& wait : waits) {
    const bool has_met = !barriers.empty() && barriers.back() > wait.time.start &&
                         wait.time.end - barriers.back() <= kSampleErrorNs;
    if (!has_met) {
      barriers.push_back(wait.time.end);
      storage_.add({.time = wait.time.end, .kind = Tie::Kind::kBarrier});
    }
    // A rank that stays through several barriers arrives anew after each but the last.
    Tie arrival = {
        .time = wait.time.start, .tid = wait.tid, .kind = Tie::Kind::kArrival, .stack = wait.stack};
    for (auto barrier = std::ranges::upper_bound(barriers, wait.time.start);
         barrier != barriers.end(); ++barrier) {
      storage_.add(arrival);
      arrival.time = *barrier;
    }
  }
}

}  // namespace weave::analysis
