#include "analysis/thread_states.h"

#include "analysis/waits.h"

namespace weave::analysis {
namespace {

using timeline::kNoStack;
using timeline::SchedKind;
using timeline::SchedTransition;
using timeline::StackId;
using timeline::WakeContext;
using Kind = ThreadState::Kind;

// Follows one thread through its transitions, and adds each state once it has ended. Only then is
// the waker known, which the cause of a sleep may depend on.
class StateTracker {
 public:
  StateTracker(const SchedTransition& first, WaitClassifier& waits,
               SpillSorter<ThreadState>& states)
      : waits_(waits), states_(states) {
    const bool leaves_cpu = first.kind != SchedKind::kSwitchIn && first.kind != SchedKind::kWakeup;
    current_ = {.tid = first.tid, .kind = leaves_cpu ? Kind::kRunning : Kind::kUnknown};
  }

  void apply(const SchedTransition& transition) {
    const bool is_blocked = current_.kind == Kind::kBlocked;
    switch (transition.kind) {
      case SchedKind::kSwitchIn:
        enter(Kind::kRunning, transition.time);
        break;
      case SchedKind::kAboutToSleep:
        enter(Kind::kBlocked, transition.time, transition.stack);
        break;
      // A switch record follows the tracepoint of the same switch. If that has already blocked the
      // thread, the record must not replace its state, because only the tracepoint has a stack.
      case SchedKind::kSleep:
        if (!is_blocked) enter(Kind::kBlocked, transition.time, transition.stack);
        break;
      case SchedKind::kPreempted:
        if (!is_blocked) enter(Kind::kRunnable, transition.time, transition.stack);
        break;
      case SchedKind::kWakeup:
        if (is_blocked) wake(transition);
        break;
    }
  }

  void finish() { end_state(UINT64_MAX, kNoStack); }

 private:
  void enter(Kind kind, uint64_t time, StackId stack = kNoStack, StackId waker_stack = kNoStack) {
    end_state(time, waker_stack);
    current_ = {.start = time, .tid = current_.tid, .stack = stack, .kind = kind};
  }

  void end_state(uint64_t time, StackId waker_stack) {
    if (time <= current_.start) return;
    if (current_.kind == Kind::kBlocked) {
      const WaitClassifier::Verdict verdict = waits_.classify(current_.stack, waker_stack);
      current_.cause = verdict.cause;
      current_.missing = verdict.missing;
    }
    states_.add(current_);
  }

  void wake(const SchedTransition& wakeup) {
    // A wake-up from an interrupt carries the id of whichever task happened to be interrupted.
    const bool names_waker =
        wakeup.context == WakeContext::kTask ||
        (wakeup.context == WakeContext::kSoftInterrupt && waits_.is_loopback_send(wakeup.stack));
    if (names_waker) {
      current_.waker_pid = wakeup.waker_pid;
      current_.waker_tid = wakeup.waker_tid;
    }
    // Until it gets a CPU, the thread is still where it went to sleep.
    enter(Kind::kRunnable, wakeup.time, current_.stack, wakeup.stack);
  }

  WaitClassifier& waits_;
  SpillSorter<ThreadState>& states_;
  ThreadState current_;
};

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
  for (std::span<const SchedTransition> rest = trace.transitions; !rest.empty();) {
    const auto of_thread = timeline::equal_range_by(rest, rest.front().tid, &SchedTransition::tid);
    rest = rest.subspan(of_thread.size());
    if (!is_ever_switched_in(of_thread)) continue;
    StateTracker tracker(of_thread.front(), waits, storage_);
    for (const SchedTransition& transition : of_thread) tracker.apply(transition);
    tracker.finish();
  }
  states_ = storage_.sorted();
}

std::span<const ThreadState> ThreadStates::of(timeline::TaskId tid) const {
  return timeline::equal_range_by(states_, tid, &ThreadState::tid);
}

}  // namespace weave::analysis
