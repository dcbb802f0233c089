// Tests predictions that need the scheduler's wake-ups, which no import has. Each loop is built
// twice, before and after a change, and the prediction must be the time of the second. Times are in
// ns.
#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "analysis/analyses.h"
#include "unit/made_up_trace.h"

namespace weave::analysis {
namespace {

using test::MadeUpTrace;

constexpr const char* kWaitOnPipe = "main;take;read@libc.so.6;[k]pipe_read";
constexpr const char* kWriteToPipe = "main;write@libc.so.6;[k]pipe_write";
constexpr uint64_t kSteps = 10, kLaunchNs = 10, kLatencyNs = 20;
constexpr uint64_t kStallNs = 4'000'000, kKernelNs = 1'500'000;

void compute(MadeUpTrace::Thread& thread, uint64_t start, uint64_t end, const char* stack) {
  thread.is_sampled(start / 2 + end / 2, stack);
}

// The loader decodes one batch after another, and the main thread launches a kernel for each.
// Returns the time from the first kernel's start to the last one's end.
uint64_t run_with_loader(MadeUpTrace& t, uint64_t decode_ns, uint64_t kernel_ns) {
  t.main.runs(0);
  t.loader.runs(0);
  uint64_t now = 10, first_start = 0, queue_end = 0;
  for (uint64_t step = 1; step <= kSteps; ++step) {
    const uint64_t ready = step * decode_ns;
    compute(t.loader, ready - decode_ns, ready, "main;decode");
    t.main.blocks(now, kWaitOnPipe).is_woken_by(t.loader, ready, kWriteToPipe).runs(ready);
    now = ready + kLaunchNs;
    const uint64_t start = std::max(now + kLatencyNs, queue_end);
    queue_end = start + kernel_ns;
    t.kernel(start, queue_end, t.main.launches(ready, now));
    if (step == 1) first_start = start;
  }
  return queue_end - first_start;
}

TEST(Replay, AWaitShortensWithWhatItWaitedForUntilTheGpuIsTheLimit) {
  for (const double factor : {2.0, 0.5, 0.25, 0.1}) {
    MadeUpTrace before, after;
    const uint64_t now_ns = run_with_loader(before, kStallNs, kKernelNs);
    const uint64_t changed_ns =
        run_with_loader(after, static_cast<uint64_t>(kStallNs * factor), kKernelNs);
    const Answers answers =
        Analyses(before.build(), {.what_if = {{"decode", factor}}}).report().answers;
    EXPECT_EQ(answers.run_ns, now_ns);
    EXPECT_EQ(answers.what_if.value_or(WhatIf()).predicted_ns, changed_ns) << factor;
    EXPECT_TRUE(answers.missing_edges.empty());
  }
}

TEST(Replay, AFasterKernelGainsOnlyItsLastRunBehindASlowLoader) {
  MadeUpTrace t;
  const uint64_t now_ns = run_with_loader(t, kStallNs, kKernelNs);
  const Answers answers = Analyses(t.build(), {.what_if = {{"kernel*", 0}}}).report().answers;
  EXPECT_EQ(answers.what_if.value_or(WhatIf()).predicted_ns, now_ns - kKernelNs);
}

TEST(Replay, TheLoaderIsAdvisedOnAndIsTheCriticalPath) {
  MadeUpTrace t;
  const uint64_t now_ns = run_with_loader(t, kStallNs, kKernelNs);
  const Answers answers = Analyses(t.build(), {}).report().answers;
  ASSERT_EQ(answers.advice.size(), 1);
  EXPECT_EQ(answers.advice[0].rule, Rule::kDataLoading);
  EXPECT_EQ(answers.advice[0].gain_ns, now_ns - kSteps * kKernelNs);
  ASSERT_FALSE(answers.critical_path.activities.empty());
  EXPECT_EQ(answers.critical_path.activities[0].place.function, "decode");
}

// The other thread holds a lock once for long, and at each step for a moment, as with the GIL.
TEST(Replay, AnIncidentalWaitDoesNotCancelTheGainBeforeIt) {
  MadeUpTrace t;
  t.main.runs(0);
  t.worker.runs(0);
  uint64_t now = 100, later_waits_ns = 0;
  for (uint64_t step = 0; step < kSteps; ++step) {
    compute(t.main, now, now + kStallNs, "main;tokenize");
    now += kStallNs;
    const uint64_t wait_ns = step == kSteps - 2 ? 300'000 : 100'000;
    t.main.blocks(now, "main;log;[k]futex_wait");
    t.main.is_woken_by(t.worker, now + wait_ns, "[k]futex_wake").runs(now + wait_ns);
    now += wait_ns + kLaunchNs;
    t.kernel(now + kLatencyNs, now + kLatencyNs + kKernelNs, t.main.launches(now - kLaunchNs, now));
    if (step > 0) later_waits_ns += wait_ns + kLaunchNs;
  }
  const Answers answers = Analyses(t.build(), {.what_if = {{"tokenize", 0.5}}}).report().answers;
  EXPECT_EQ(answers.what_if.value_or(WhatIf()).predicted_ns,
            (kSteps - 1) * kStallNs / 2 + later_waits_ns + kKernelNs);
}

// The main thread stalls before each launch.
TEST(Replay, EachKindOfStallHasItsRule) {
  using Stall = void (*)(MadeUpTrace&, uint64_t start, uint64_t end);
  const std::pair<Rule, Stall> stalls[] = {
      {Rule::kGc, [](MadeUpTrace& t, uint64_t start,
                     uint64_t end) { compute(t.main, start, end, "train@train.py:3;[gc]"); }},
      {Rule::kHostCode, [](MadeUpTrace& t, uint64_t start,
                           uint64_t end) { compute(t.main, start, end, "main;tokenize"); }},
      {Rule::kCpuContention,
       [](MadeUpTrace& t, uint64_t start, uint64_t end) { t.main.is_preempted(start).runs(end); }},
      {Rule::kBlockingIo,
       [](MadeUpTrace& t, uint64_t start, uint64_t end) {
         t.main.blocks(start, "main;save;fsync@libc.so.6;[k]vfs_fsync;[k]io_schedule");
         t.main.is_woken_by_interrupt(end).runs(end);
       }},
      {Rule::kGil, [](MadeUpTrace& t, uint64_t start, uint64_t end) {
         t.main.blocks(start,
                       "train@train.py:3;@/usr/bin/"
                       "python3.11;pthread_cond_timedwait@libc.so.6;[k]futex_wait");
         t.main.is_woken_by(t.worker, end, "log@train.py:9;[k]futex_wake").runs(end);
       }}};
  for (const auto& [rule, stall] : stalls) {
    MadeUpTrace t;
    t.main.runs(0);
    t.worker.runs(0);
    for (uint64_t step = 0, now = 100; step < kSteps; ++step, now += kStallNs + kLaunchNs) {
      stall(t, now, now + kStallNs);
      const uint64_t start = now + kStallNs + kLaunchNs + kLatencyNs;
      t.kernel(start, start + kKernelNs,
               t.main.launches(now + kStallNs, now + kStallNs + kLaunchNs));
    }
    const Answers answers = Analyses(t.build(), {}).report().answers;
    ASSERT_EQ(answers.advice.size(), 1) << key_of(rule);
    EXPECT_STREQ(key_of(answers.advice[0].rule), key_of(rule));
    EXPECT_EQ(answers.advice[0].gain_ns, answers.run_ns - kSteps * kKernelNs) << key_of(rule);
  }
}

}  // namespace
}  // namespace weave::analysis
