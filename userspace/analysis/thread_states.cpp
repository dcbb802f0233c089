#include "analysis/thread_states.h"

#include <algorithm>
#include <vector>

#include "analysis/waits.h"
#include "base/schema.h"

namespace weave::analysis {
namespace {

using timeline::kNoStack;
using timeline::SchedKind;
using timeline::SchedTransition;
using timeline::StackId;
using timeline::WakeContext;
using Kind = ThreadState::Kind;

// A wait with a timeout is often repeated until it succeeds, as the wait for the GIL is every 5 ms.
// Only the last has a waker, which the ones before were waiting for too. So those are held back.
class RepeatedWaits {
 public:
  RepeatedWaits(const symbols::Stacks& stacks, SpillSorter<ThreadState>& states)
      : stacks_(stacks), states_(states) {}

  void add(const ThreadState& state, uint64_t end) {
    constexpr uint64_t kLongestRetryNs = 1'000'000;
    constexpr size_t kMaxHeld = 4096;
    const bool is_blocked = state.kind == Kind::kBlocked;
    if (!held_.empty()) {
      const bool is_same_wait = is_blocked && repeats_held_wait(state, end);
      const bool is_retrying =
          state.kind == Kind::kRunnable ||
          (state.kind == Kind::kRunning && end - state.start < kLongestRetryNs);
      if (is_same_wait && state.waker_tid != 0) complete_with(state);
      if ((!is_same_wait && !is_retrying) || state.waker_tid != 0 || held_.size() == kMaxHeld)
        release();
    }
    const bool may_have_timed_out = is_blocked && state.waker_tid == 0 && state.stack != kNoStack;
    if (!held_.empty() || may_have_timed_out) return held_.push_back(state);
    states_.add(state);
  }

  void release() {
    for (const ThreadState& state : held_) states_.add(state);
    held_.clear();
  }

 private:
  // A short wait may have had no poll, and then has only its native frames for certain.
  bool repeats_held_wait(const ThreadState& wait, uint64_t end) const {
    constexpr uint64_t kShortWaitNs = 10'000'000;
    const ThreadState& first = held_.front();
    if (wait.cause == Cause::kGilWait && first.cause == Cause::kGilWait) return true;
    if (wait.stack == first.stack || end - wait.start > kShortWaitNs)
      return wait.stack == first.stack;
    const auto is_python = [&](StackId stack) {
      return stacks_.top(stack).kind == symbols::Frame::Kind::kPython;
    };
    StackId a = first.stack, b = wait.stack;
    for (; a != kNoStack && !is_python(a); a = stacks_.caller(a), b = stacks_.caller(b)) {
      if (stacks_.top_id(a) != stacks_.top_id(b)) return false;
    }
    return a != kNoStack && a != first.stack;
  }

  // A poll() that has timed out looks like a sleep.
  void complete_with(const ThreadState& last) {
    for (ThreadState& state : held_) {
      if (state.kind != Kind::kBlocked) continue;
      if (state.cause == Cause::kSleep && last.cause != Cause::kUnknown) state.cause = last.cause;
      state.waker_pid = last.waker_pid;
      state.waker_tid = last.waker_tid;
    }
  }

  const symbols::Stacks& stacks_;
  SpillSorter<ThreadState>& states_;
  std::vector<ThreadState> held_;
};

// Follows one thread through its transitions, and adds each state once it has ended. Only then is
// the waker known, which the cause of a sleep may depend on.
class StateTracker {
 public:
  StateTracker(const SchedTransition& first, const symbols::Stacks& stacks, WaitClassifier& waits,
               SpillSorter<ThreadState>& states)
      : waits_(waits), states_(stacks, states) {
    const bool leaves_cpu = first.kind != SchedKind::kSwitchIn && first.kind != SchedKind::kWakeup;
    current_ = {.tid = first.tid, .kind = leaves_cpu ? Kind::kRunning : Kind::kUnknown};
    if (first.kind == SchedKind::kBorn) current_.kind = Kind::kAbsent;
  }

  void apply(const SchedTransition& transition) {
    // A thread is switched a few more times after it has reported its exit.
    if (current_.kind == Kind::kAbsent && transition.kind != SchedKind::kBorn) return;
    const bool is_blocked = current_.kind == Kind::kBlocked;
    switch (transition.kind) {
      case SchedKind::kBorn:
        if (current_.kind == Kind::kAbsent) take_waker(transition);
        enter(Kind::kRunnable, transition.time);
        break;
      case SchedKind::kSwitchIn:
        if (current_.kind == Kind::kRunnable) current_.rival = transition.rival;
        enter(Kind::kRunning, transition.time);
        break;
      case SchedKind::kAboutToSleep:
        block(transition);
        break;
      // A switch record follows the tracepoint of the same switch. If that has already blocked the
      // thread, the record must not replace its state, because only the tracepoint has a stack.
      case SchedKind::kSleep:
        if (!is_blocked) block(transition);
        break;
      case SchedKind::kPreempted:
        if (!is_blocked) enter(Kind::kRunnable, transition.time, transition.stack);
        break;
      case SchedKind::kWakeup:
        if (is_blocked) wake(transition);
        break;
      case SchedKind::kExited:
        enter(Kind::kAbsent, transition.time);
        take_waker(transition);
        break;
    }
  }

  void finish() {
    end_state(UINT64_MAX, kNoStack);
    states_.release();
  }

 private:
  void enter(Kind kind, uint64_t time, StackId stack = kNoStack, StackId waker_stack = kNoStack) {
    end_state(time, waker_stack);
    current_ = {.start = time, .tid = current_.tid, .stack = stack, .kind = kind};
  }

  void block(const SchedTransition& sleep) {
    enter(Kind::kBlocked, sleep.time, sleep.stack);
    sleep_ = &sleep;
  }

  void take_waker(const SchedTransition& transition) {
    current_.waker_pid = transition.waker_pid;
    current_.waker_tid = transition.waker_tid;
  }

  void classify_sleep(StackId waker_stack) {
    WaitClassifier::Verdict verdict = waits_.classify(current_.stack, waker_stack);
    if (verdict.cause == Cause::kSleep || verdict.cause == Cause::kUnknown) {
      if (sleep_->polled_state == PolledState::kPollsLocally) verdict = {Cause::kIpcWait};
      if (sleep_->polled_state == PolledState::kPollsNetwork) verdict = {Cause::kNetworkWait};
    }
    current_.cause = verdict.cause;
    current_.missing = verdict.missing;
    if (verdict.cause != Cause::kLockWait) return;
    if (sleep_->polled_state != PolledState::kWaitsForGil && !waits_.is_gil_wait(current_.stack))
      return;
    current_.cause = Cause::kGilWait;
    if (sleep_->waker_tid != 0 && sleep_->waker_tid != current_.tid) take_waker(*sleep_);
  }

  void end_state(uint64_t time, StackId waker_stack) {
    if (time <= current_.start) return;
    if (current_.kind == Kind::kBlocked) classify_sleep(waker_stack);
    states_.add(current_, time);
  }

  void wake(const SchedTransition& wakeup) {
    // A wake-up from an interrupt carries the id of whichever task happened to be interrupted.
    const bool names_waker =
        wakeup.context == WakeContext::kTask ||
        (wakeup.context == WakeContext::kSoftInterrupt && waits_.is_loopback_send(wakeup.stack));
    if (names_waker) take_waker(wakeup);
    // Until it gets a CPU, the thread is still where it went to sleep.
    enter(Kind::kRunnable, wakeup.time, current_.stack, wakeup.stack);
  }

  WaitClassifier& waits_;
  RepeatedWaits states_;
  ThreadState current_;
  const SchedTransition* sleep_ = nullptr;  // What began the latest blocked state.
};

// The kernel also reports an exit when a thread runs a setuid program. A real one is followed by a
// few switches at most, and then by nothing, or by the birth of another thread with the same id.
bool is_false_exit(const SchedTransition& transition, std::span<const SchedTransition> of_thread) {
  constexpr uint64_t kLongestExitNs = 2'000'000'000;
  if (transition.kind != SchedKind::kExited) return false;
  for (const SchedTransition& later : of_thread.subspan(&transition - of_thread.data() + 1)) {
    if (later.kind == SchedKind::kBorn) break;
    if (later.kind == SchedKind::kExited || later.time - transition.time > kLongestExitNs)
      return true;
  }
  return false;
}

// With the sched_switch tracepoint but without -a, a thread is only ever seen to leave its CPU.
// That does not tell for how long it was away.
bool is_ever_switched_in(std::span<const SchedTransition> transitions) {
  for (const SchedTransition& transition : transitions) {
    if (transition.kind == SchedKind::kSwitchIn) return true;
  }
  return false;
}

}  // namespace

ThreadStates::ThreadStates(const timeline::Trace& trace) {
  WaitClassifier waits(trace.stacks);
  // A dump has every switch. A thread that it never shows getting a CPU has slept throughout.
  const bool is_dump = std::ranges::all_of(
      trace.inputs, [](const timeline::Input& input) { return input.dump_window.has_value(); });
  for (std::span<const SchedTransition> rest = trace.transitions; !rest.empty();) {
    const auto of_thread = timeline::equal_range_by(rest, rest.front().tid, &SchedTransition::tid);
    rest = rest.subspan(of_thread.size());
    if (!is_dump && !is_ever_switched_in(of_thread)) continue;
    StateTracker tracker(of_thread.front(), trace.stacks, waits, storage_);
    for (const SchedTransition& transition : of_thread) {
      if (!is_false_exit(transition, of_thread)) tracker.apply(transition);
    }
    tracker.finish();
  }
  states_ = storage_.sorted();
}

std::span<const ThreadState> ThreadStates::of(timeline::TaskId tid) const {
  return timeline::equal_range_by(states_, tid, &ThreadState::tid);
}

}  // namespace weave::analysis
