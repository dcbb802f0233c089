// The flight recorder's triggers and stores, on made-up records.
#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "base/stack_records.h"
#include "flight/definitions.h"
#include "flight/past.h"
#include "flight/triggers.h"

namespace weave::flight {
namespace {

using perfdata::DumpCause;

constexpr uint64_t kMs = 1'000'000, kSecond = 1000 * kMs;
constexpr uint32_t kPid = 10;

// Plays a job to the triggers as the recorder does, and lists the dumps that they cause.
class Job {
 public:
  explicit Job(TriggerOptions options) : triggers(std::move(options)) {}

  void add(const ParsedRecord& record) {
    triggers.add(record);
    take_dump();
  }
  void call(uint32_t stack, uint64_t ns) {
    add({.role = Role::kCall, .pid = kPid, .start = now, .end = now, .stack_ids = {stack, 0}});
    now += ns;
  }
  void range(std::string_view name, uint64_t ns) {
    add({.role = Role::kRangeBegin, .pid = kPid, .start = now, .end = now, .name = name});
    add({.role = Role::kRangeEnd, .pid = kPid, .start = now, .end = now + ns, .name = name});
    now += ns;
  }
  void work(uint64_t ns, uint32_t agent = 0) {
    now += ns;
    add({.role = Role::kWork, .pid = kPid, .start = now - ns, .end = now, .agent = agent});
  }
  void wait(uint64_t ns) {
    for (const uint64_t end = now + ns; now < end;) {
      now += 100 * kMs;
      triggers.look_for_stalls(now, pending);
      take_dump();
    }
  }
  void launch() { pending.push_back({.launched_at = now, .correlation = ++launches, .pid = kPid}); }
  std::map<uint32_t, StepTime> recent_steps() const {
    return triggers.recent_steps(now - kSecond, now);
  }

  Triggers triggers;
  uint64_t now = 100 * kSecond, launches = 0;
  std::vector<perfdata::UnfinishedWork> pending;
  std::vector<DumpCause> dumps;
  uint64_t trigger_ns = 0;

 private:
  void take_dump() {
    const std::optional<Trigger> trigger = triggers.take();
    if (!trigger) return;
    dumps.push_back(trigger->cause);
    trigger_ns = trigger->ns;
    triggers.note_dump(now);
  }
};

TEST(Stalls, AGpuThatNeverHadWorkDoesNotStall) {
  Job job({.stall_ns = kSecond});
  job.wait(10 * kSecond);
  job.work(kMs);
  EXPECT_TRUE(job.dumps.empty());
}

TEST(Stalls, OneThatStopsTwoGpusMakesOneDumpAndTheNextAnother) {
  Job job({.stall_ns = kSecond});
  for (size_t stall = 1; stall <= 2; ++stall) {
    job.work(kMs, 0);
    job.work(200 * kMs, 1);
    job.wait(60 * kSecond);
    EXPECT_EQ(job.dumps, std::vector(stall, DumpCause::kIdleGpu));
  }
}

TEST(Stalls, OneThatEndedBetweenTwoLooksIsStillCaught) {
  Job job({.stall_ns = kSecond});
  job.work(kMs);
  job.now += 1020 * kMs;
  job.work(kMs);
  EXPECT_EQ(job.dumps, std::vector{DumpCause::kIdleGpu});
  EXPECT_EQ(job.trigger_ns, 1020 * kMs);
}

TEST(Stalls, AHangRightAfterADumpGetsItsOwn) {
  Job job({.stall_ns = kSecond});
  job.work(kMs);
  job.triggers.note_dump(job.now + 100 * kMs);
  job.wait(5 * kSecond);
  EXPECT_EQ(job.dumps, std::vector{DumpCause::kIdleGpu});
}

TEST(Stalls, StuckWorkMakesOneDumpWhateverIsLaunchedBehindIt) {
  Job job({.stall_ns = kSecond});
  job.work(kMs);
  for (int i = 0; i < 50; ++i) {
    job.launch();
    job.wait(300 * kMs);
  }
  EXPECT_EQ(job.dumps, std::vector{DumpCause::kUnfinishedWork});
}

TEST(Stalls, ALongQueueThatMovesIsNone) {
  Job job({.stall_ns = kSecond});
  for (int i = 0; i < 50; ++i) job.launch();
  while (!job.pending.empty()) {
    job.work(kMs);
    job.pending.erase(job.pending.begin());
    job.wait(200 * kMs);
  }
  EXPECT_TRUE(job.dumps.empty());
}

TEST(Stalls, APauseIsNone) {
  Job job({.stall_ns = kSecond});
  job.work(kMs);
  job.now += 60 * kSecond;
  job.triggers.restart(job.now);
  job.work(kMs);
  EXPECT_TRUE(job.dumps.empty());
}

// A step has 32 layers of two launches each, and then a long stretch with four other launches.
void train_step(Job& job, uint64_t delay_ns = 0) {
  for (int layer = 0; layer < 32; ++layer) {
    job.call(1, kMs);
    job.call(2, kMs);
  }
  for (uint32_t stack = 3; stack <= 6; ++stack) job.call(stack, 34 * kMs);
  job.now += delay_ns;
}

TEST(Steps, AreFoundInCallsAloneAndNotMistakenForLayers) {
  Job job({.slow_step_factor = 3});
  for (int step = 0; step < 1000; ++step) {
    train_step(job, step == 700 ? kSecond : 0);
    if (step % 20 == 0) job.call(7, 0);  // It logs the loss.
  }
  EXPECT_EQ(job.dumps, std::vector{DumpCause::kSlowStep});
  EXPECT_EQ(job.trigger_ns, 1200 * kMs);
  EXPECT_EQ(job.recent_steps().at(kPid), (StepTime{.ns = 200 * kMs, .is_guess = true}));
}

TEST(Steps, ABurstOfLaunchesHasNone) {
  Job job({.times_steps = true});
  for (int burst = 0; burst < 3; ++burst) {
    for (int launch = 0; launch < 20; ++launch) job.call(1, 2000);
    job.call(2, 800 * kMs);
    EXPECT_TRUE(job.recent_steps().empty());
  }
}

TEST(Steps, ARangeThatIsNamedLikeOneComesFirstWhateverItsNumber) {
  Job job({.slow_step_factor = 3});
  for (int step = 0; step < 100; ++step) {
    job.range("step " + std::to_string(step), 10 * kMs);
    job.range("load", step == 50 ? 110 * kMs : 20 * kMs);
  }
  EXPECT_EQ(job.dumps, std::vector{DumpCause::kSlowStep});
  EXPECT_EQ(job.trigger_ns, 120 * kMs);
}

TEST(Steps, TheUserMayNameThem) {
  Job job({.slow_step_factor = 3, .step_glob = "req*"});
  for (int request = 0; request < 20; ++request) {
    job.range("request", kMs);
    for (int step = 0; step < 20; ++step) job.range("step", step == 15 ? 81 * kMs : kMs);
  }
  EXPECT_TRUE(job.dumps.empty());
  EXPECT_EQ(job.recent_steps().at(kPid), StepTime{.ns = 101 * kMs});
}

TEST(Steps, OneWhoseRecordsWereLostIsNotSlow) {
  Job job({.slow_step_factor = 3});
  for (int step = 0; step < 100; ++step) {
    job.range("step", 10 * kMs);
    if (step != 50) continue;
    job.now += kSecond;
    job.add({.role = Role::kLoss});
  }
  EXPECT_TRUE(job.dumps.empty());
}

TEST(Definitions, StayWithinTheirLimitAndKeepWhatIsInUse) {
  constexpr size_t kLimit = 100'000;
  const std::string bytes(1000, 'x');
  Definitions definitions(kLimit);
  definitions.add({.role = Role::kKernelName, .bytes = bytes, .pid = kPid, .id = 1}, 0);
  for (uint32_t id = 1; id <= 10'000; ++id) {
    definitions.add({.role = Role::kStack, .bytes = bytes, .pid = kPid, .id = id}, id);
    definitions.note_use_of_stack(kPid, 1, id);
    ASSERT_LE(definitions.bytes(), kLimit);
  }
  EXPECT_TRUE(definitions.has(Role::kKernelName, kPid, 1));
  EXPECT_TRUE(definitions.has(Role::kStack, kPid, 1));
  EXPECT_FALSE(definitions.has(Role::kStack, kPid, 2));
  EXPECT_EQ(definitions.used_since(10'000).size(), 3);
  definitions.forget_process(kPid);
  EXPECT_EQ(definitions.bytes(), 0);
}

TEST(Definitions, OnlyTheRecordersOwnStacksAreForgottenForLackOfUse) {
  constexpr uint32_t kOfJob = 1, kUnused = kStackIdLimit, kUsed = kStackIdLimit + 1;
  Definitions definitions(100'000);
  for (const uint32_t id : {kOfJob, kUnused, kUsed})
    definitions.add({.role = Role::kStack, .bytes = "stack", .pid = kPid, .id = id}, kSecond);
  definitions.note_use_of_stack(kPid, kUsed, 3 * kSecond);
  definitions.forget_own_stacks_unused_since(2 * kSecond);
  EXPECT_TRUE(definitions.has(Role::kStack, kPid, kOfJob));
  EXPECT_TRUE(definitions.has(Role::kStack, kPid, kUsed));
  EXPECT_FALSE(definitions.has(Role::kStack, kPid, kUnused));
}

std::string contents_of(const Past& past) {
  std::string all;
  past.for_each([&](const KeptRecord& record) { all += record.bytes; });
  return all;
}

TEST(Past, DoesNotGrowWithThreadsThatComeAndGo) {
  Past past;
  for (uint32_t tid = 100; tid < 10'000; ++tid) {
    const uint64_t time = tid * kSecond;
    ParsedRecord exit = {.role = Role::kExit, .bytes = "e", .event = 1, .pid = kPid, .tid = tid};
    exit.end = time;
    exit.ends_thread = true;
    past.add(exit);
    past.add({.role = Role::kThreadState, .bytes = "w", .pid = kPid, .tid = tid, .end = time - 1});
  }
  EXPECT_EQ(contents_of(past), "wewewewe");
}

TEST(Past, KeepsAParentsMapsUntilItsChildCallsExec) {
  Past past;
  past.add({.role = Role::kMap, .bytes = "m", .pid = kPid, .end = 1, .id = 0x1000});
  past.add({.role = Role::kFork, .bytes = "f", .pid = 11, .tid = 11, .end = 2, .id = kPid});
  past.add({.role = Role::kMap, .bytes = "listed again", .pid = kPid, .end = 3, .id = 0x1000});
  EXPECT_FALSE(past.forget_process(kPid));
  EXPECT_EQ(contents_of(past), "mf");
  past.add({.role = Role::kExec, .bytes = "x", .pid = 11, .tid = 11, .end = 4});
  EXPECT_TRUE(past.forget_process(kPid));
  EXPECT_TRUE(past.forget_process(11));
  EXPECT_EQ(past.bytes(), 0);
}

TEST(Past, ForgetsAParentWithItsLastChild) {
  Past past;
  past.add({.role = Role::kMap, .bytes = "m", .pid = kPid, .end = 1, .id = 0x1000});
  for (const uint32_t child : {11, 12})
    past.add({.role = Role::kFork, .bytes = "f", .pid = child, .tid = child, .end = 2, .id = kPid});
  for (const uint32_t child : {11, 12}) {
    EXPECT_FALSE(past.forget_process(kPid));
    EXPECT_TRUE(past.forget_process(child));
  }
  EXPECT_TRUE(past.forget_process(kPid));
  EXPECT_EQ(past.bytes(), 0);
}

}  // namespace
}  // namespace weave::flight
