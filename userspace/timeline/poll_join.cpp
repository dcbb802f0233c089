#include "timeline/poll_join.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>
#include <vector>

#include "timeline/trace_storage.h"

namespace weave::timeline {
namespace {

using Transitions = std::span<const SchedTransition>;

// So many polls on each side of a CPU sample must agree on a frame, for the sample to get it.
constexpr size_t kAgreeingPolls = 6;
// A wait that is shorter than this is often over before a poll of it is.
constexpr uint64_t kShortestPolledNs = 100'000;

bool is_blocked(const Poll& poll) { return poll.state >= PolledState::kBlocked; }

bool is_sleep(const SchedTransition& transition) {
  return transition.kind == SchedKind::kAboutToSleep || transition.kind == SchedKind::kSleep;
}

const Poll* first_poll_from(std::span<const Poll> polls, uint64_t time) {
  return std::partition_point(polls.data(), polls.data() + polls.size(),
                              [&](const Poll& poll) { return poll.time < time; });
}

SchedTransition sleep_seen_by(const Poll& poll, uint64_t time) {
  return {.time = time,
          .tid = poll.tid,
          .kind = SchedKind::kAboutToSleep,
          .polled_state = poll.state,
          .waker_pid = poll.pid,
          .waker_tid = poll.gil_holder,
          .stack = poll.stack};
}

// Gives the waits of one thread the frames of its polls.
class WaitJoin {
 public:
  WaitJoin(std::span<const Poll> polls, Transitions transitions, symbols::PythonStacks& stacks)
      : polls_(polls), transitions_(transitions), stacks_(stacks) {}

  // Returns the polls that found the thread running Python, and did not fall inside a wait.
  std::vector<Poll> run(TraceStorage& storage) {
    std::vector<Poll> running;
    const Poll* next = polls_.data();
    bool has_waited = false;
    const auto keep_running_polls_until = [&](uint64_t time) {
      for (; next != polls_.data() + polls_.size() && next->time < time; ++next) {
        if (next->state != PolledState::kRunning || next->stack == kNoStack) continue;
        running.emplace_back(*next).follows_wait = std::exchange(has_waited, false);
      }
    };
    for_each_transition([&](const SchedTransition& sleep, uint64_t end) {
      if (end == 0) return;
      keep_running_polls_until(sleep.time);
      next = first_poll_from(polls_, end);
      has_waited = true;
      if (const Poll* poll = poll_inside(sleep, end))
        lenders_[kind_of(sleep, end)].push_back(*poll);
    });
    keep_running_polls_until(UINT64_MAX);

    for_each_transition([&](const SchedTransition& transition, uint64_t end) {
      storage.add_transition(end != 0 ? with_frames(transition, end) : transition);
    });
    return running;
  }

 private:
  using Kind = std::pair<StackId, int>;

  // A long wait is likelier to be polled than a short one. So that it does not speak for the short
  // ones, two waits are alike only if their lengths are too, to within a factor of four. The very
  // shortest are all alike.
  static Kind kind_of(const SchedTransition& sleep, uint64_t end) {
    const uint64_t length = std::max(end - sleep.time, kShortestPolledNs);
    return {sleep.stack, static_cast<int>(std::bit_width(length)) / 2};
  }

  // Calls visit(transition, end). If the transition starts a wait, `end` is when the thread next
  // ran. Otherwise it is 0.
  template <class Visit>
  void for_each_transition(Visit visit) const {
    uint64_t asleep_until = 0;
    for (auto at = transitions_.begin(); at != transitions_.end(); ++at) {
      if (!is_sleep(*at) || at->time < asleep_until) {
        visit(*at, 0);
        continue;
      }
      const auto end = std::find_if(at, transitions_.end(), [](const SchedTransition& later) {
        return later.kind == SchedKind::kSwitchIn;
      });
      asleep_until = end != transitions_.end() ? end->time : UINT64_MAX;
      visit(*at, asleep_until);
    }
  }

  // A thread is polled as running if it has just fallen asleep, or has been woken and waits for a
  // CPU. Such a poll has the Python frames of the wait, but not what it is for, nor the kernel's
  // frames, which a wait without a stack needs. So a poll that saw the thread blocked comes first.
  const Poll* poll_inside(const SchedTransition& sleep, uint64_t end) const {
    const Poll* const last = first_poll_from(polls_, end);
    const Poll* running = nullptr;
    for (const Poll* poll = first_poll_from(polls_, sleep.time); poll != last; ++poll) {
      if (poll->stack == kNoStack) continue;
      if (is_blocked(*poll)) return poll;
      if (running == nullptr && sleep.stack != kNoStack) running = poll;
    }
    return running;
  }

  // The very shortest waits may have had no poll however many they were. They then borrow from the
  // next longer ones with their stack.
  const Poll* nearest_lender(const SchedTransition& sleep, uint64_t end) const {
    const Kind kind = kind_of(sleep, end);
    const auto found = lenders_.lower_bound(kind);
    if (found == lenders_.end() || found->first.first != sleep.stack) return nullptr;
    const bool may_borrow_from_longer =
        sleep.stack != kNoStack && end - sleep.time < kShortestPolledNs;
    if (found->first != kind && !may_borrow_from_longer) return nullptr;
    const std::vector<Poll>& lenders = found->second;
    const Poll* after = first_poll_from(lenders, sleep.time);
    if (after == lenders.data()) return after;
    const bool is_last = after == lenders.data() + lenders.size();
    return is_last || sleep.time - after[-1].time < after->time - sleep.time ? after - 1 : after;
  }

  // The frames that the thread had both before and after that time.
  StackId frames_around(uint64_t time) {
    const Poll* after = first_poll_from(polls_, time);
    if (after == polls_.data() || after == polls_.data() + polls_.size()) return kNoStack;
    return stacks_.common_part(stacks_.python_part(after[-1].stack),
                               stacks_.python_part(after->stack));
  }

  SchedTransition with_frames(SchedTransition sleep, uint64_t end) {
    const Poll* own = poll_inside(sleep, end);
    const Poll* poll = own != nullptr ? own : nearest_lender(sleep, end);
    if (poll == nullptr) {
      sleep.stack = stacks_.interleave(sleep.stack, frames_around(sleep.time));
      return sleep;
    }
    if (sleep.stack == kNoStack) return sleep_seen_by(*poll, sleep.time);
    sleep.stack = stacks_.interleave(sleep.stack, stacks_.python_part(poll->stack));
    if (own != nullptr) {
      sleep.polled_state = own->state;
      sleep.waker_pid = own->pid;
      sleep.waker_tid = own->gil_holder;
    }
    return sleep;
  }

  std::span<const Poll> polls_;
  Transitions transitions_;
  symbols::PythonStacks& stacks_;
  std::map<Kind, std::vector<Poll>> lenders_;  // The polls of the waits of each kind.
};

}  // namespace

void PollJoin::add(const Poll& poll) {
  polled_threads_.insert(poll.tid);
  polls_.add(poll);
}

void PollJoin::add(const CpuSample& sample) {
  if (!polled_threads_.contains(sample.tid)) return storage_.add_sample(sample);
  samples_.add(sample);
}

void PollJoin::add(const SchedTransition& transition) {
  if (!polled_threads_.contains(transition.tid)) return storage_.add_transition(transition);
  transitions_.add(transition);
}

// A change of state is put half an interval before the poll that saw it. A thread that stays
// blocked is not recorded again, so its state lasts until the next poll.
void PollJoin::add_transitions_from(std::span<const Poll> polls) {
  uint64_t time = polls[0].time - std::min<uint64_t>(polls[0].time, polls[0].interval_ns / 2);
  const TaskId tid = polls[0].tid, pid = polls[0].pid;
  const TaskId stand_in = tid != pid ? pid : 0;
  SchedTransition outside_life = {.tid = tid, .waker_pid = stand_in, .waker_tid = stand_in};
  outside_life.time = time;
  outside_life.kind = SchedKind::kBorn;
  storage_.add_transition(outside_life);
  storage_.add_transition({.time = time, .tid = tid, .kind = SchedKind::kSwitchIn});
  uint64_t previous_poll_time = 0;
  for (const Poll& poll : polls) {
    const uint64_t unseen_ns = std::min<uint64_t>(poll.interval_ns, poll.time - previous_poll_time);
    time = std::max(time + 1, poll.time - unseen_ns / 2);
    previous_poll_time = poll.time;
    if (poll.state == PolledState::kExited) {
      outside_life.time = time;
      outside_life.kind = SchedKind::kExited;
      storage_.add_transition(outside_life);
    } else {
      storage_.add_transition(
          is_blocked(poll)
              ? sleep_seen_by(poll, time)
              : SchedTransition{.time = time, .tid = tid, .kind = SchedKind::kSwitchIn});
    }
  }
}

// A loop may leave a line and come back to it between two polls. So a sample gets only the frames
// that many polls around it share. A thread's first and last polls have fewer neighbours.
StackId PollJoin::frames_held_around(std::span<const Poll> running, size_t after) {
  const size_t end = std::min(running.size(), after + kAgreeingPolls);
  StackId held = running[after].stack;
  for (size_t i = after - std::min(after, kAgreeingPolls); i < end; ++i)
    held = python_stacks_.common_part(held, running[i].stack);
  return held;
}

void PollJoin::join_samples(std::span<const Poll> running, std::span<const CpuSample> samples) {
  std::vector<Poll> joined(running.begin(), running.end());
  const auto is_near = [&](size_t index, uint64_t time) {
    const Poll& poll = running[index];
    return std::max(poll.time, time) - std::min(poll.time, time) <= 2 * uint64_t{poll.interval_ns};
  };
  for (CpuSample sample : samples) {
    const auto after = static_cast<size_t>(first_poll_from(running, sample.time) - running.data());
    const bool has_earlier = after > 0 && is_near(after - 1, sample.time);
    const bool has_later = after < running.size() && is_near(after, sample.time);
    if (has_earlier && has_later && !running[after].follows_wait) {
      const StackId held = frames_held_around(running, after);
      sample.stack = python_stacks_.interleave(sample.stack, held);
      for (const size_t index : {after - 1, after}) {
        if (running[index].stack == held) joined[index].stack = sample.stack;
      }
    } else if (!running.empty() && sample.event == clock_event_ &&
               (sample.time < running.front().time || sample.time > running.back().time)) {
      // The interpreter has no frames while it starts up and shuts down.
      storage_.add_python_sample(sample);
    }
    storage_.add_sample(sample);
  }
  for (const Poll& poll : joined) {
    storage_.add_python_sample({.time = poll.time,
                                .period = poll.interval_ns,
                                .pid = poll.pid,
                                .tid = poll.tid,
                                .stack = poll.stack});
  }
}

void PollJoin::finish() {
  const std::span<const CpuSample> samples = samples_.sorted();
  const Transitions all_transitions = transitions_.sorted();
  for (std::span<const Poll> rest = polls_.sorted(); !rest.empty();) {
    const TaskId tid = rest.front().tid;
    const std::span<const Poll> polls = equal_range_by(rest, tid, &Poll::tid);
    rest = rest.subspan(polls.size());

    const Transitions transitions = equal_range_by(all_transitions, tid, &SchedTransition::tid);
    // In a dump, a thread may have slept all the time.
    const auto is_switch = [](const SchedTransition& transition) {
      return transition.kind == SchedKind::kSwitchIn || is_sleep(transition);
    };
    const bool has_switches = std::ranges::any_of(transitions, is_switch);
    if (!has_switches) {
      add_transitions_from(polls);
    } else if (is_blocked(polls[0]) && polls[0].time < transitions[0].time) {
      // This wait began before the recording did.
      storage_.add_transition(sleep_seen_by(polls[0], polls[0].time));
    }
    WaitJoin waits(polls, has_switches ? transitions : Transitions(), python_stacks_);
    join_samples(waits.run(storage_), equal_range_by(samples, tid, &CpuSample::tid));
  }
}

}  // namespace weave::timeline
