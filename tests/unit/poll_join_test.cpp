#include "timeline/poll_join.h"

#include <gtest/gtest.h>

#include "timeline/recording.h"
#include "timeline/trace_storage.h"

namespace weave::timeline {
namespace {

// The poller sees a thread run, and the thread falls asleep before its stack is read. That poll
// then lies inside the wait, and does not know what the wait is for.
TEST(PollJoin, AWaitTakesItsStateFromAPollThatSawItBlocked) {
  constexpr TaskId kThread = 7;
  using Kind = symbols::Frame::Kind;
  Trace trace([](Sink&) { return Recording(); });
  const auto stack_of = [&](const char* function, const char* file, Kind kind) {
    return trace.stacks.push(
        kNoStack, trace.stacks.frame_id({.function = function, .file = file, .kind = kind}));
  };
  const StackId python = stack_of("receive", "job.py", Kind::kPython);
  const StackId kernel = stack_of("do_sys_poll", "[kernel]", Kind::kKernel);

  TraceStorage storage;
  PollJoin join(trace, storage, /*clock_event=*/0);
  Poll poll = {
      .time = 1'100, .interval_ns = 1'000, .pid = kThread, .tid = kThread, .stack = python};
  join.add(poll);
  poll.time = 2'100;
  poll.state = PolledState::kPollsNetwork;
  join.add(poll);
  join.add(SchedTransition{
      .time = 1'000, .tid = kThread, .kind = SchedKind::kAboutToSleep, .stack = kernel});
  join.add(SchedTransition{.time = 9'000, .tid = kThread, .kind = SchedKind::kSwitchIn});
  join.finish();
  storage.sort_into(trace);

  ASSERT_EQ(trace.transitions.size(), 2U);
  EXPECT_EQ(trace.transitions[0].polled_state, PolledState::kPollsNetwork);
}

}  // namespace
}  // namespace weave::timeline
