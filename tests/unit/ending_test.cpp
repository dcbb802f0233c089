// Tests the findings on hangs with made-up traces. The rules are under "Hangs" in
// Documentation/reports.md.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "analysis/analyses.h"
#include "report/ending_findings.h"
#include "report/findings.h"
#include "report/text.h"
#include "unit/made_up_trace.h"

namespace weave::analysis {
namespace {

using perfdata::DumpCause;
using test::MadeUpTrace;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

constexpr uint64_t kMs = 1'000'000, kSecond = 1000 * kMs, kEnd = 6 * kSecond;
constexpr const char* kLock = "main@a.py:1;load@a.py:12;[k]sys_futex;[k]futex_wait";
constexpr const char* kAllReduce =
    "main@a.py:1;sync@a.py:30;PMPI_Allreduce@libmpi.so.40;[k]nanosleep";

class EndingTest : public testing::Test {
 protected:
  // The thread runs one kernel that ends at 1 s.
  void work(MadeUpTrace::Thread& thread, uint32_t gpu = 0) {
    thread.runs(900 * kMs);
    t.kernel_on(gpu, 990 * kMs, kSecond, thread.launches(980 * kMs, 981 * kMs));
  }
  void dump(DumpCause cause, uint64_t start = 0) {
    t.is_dump({.start = start, .end = kEnd, .trigger_ns = 5 * kSecond, .cause = cause});
  }
  // Another thread's range makes the recording last that long.
  void end_as(perfdata::JobEnd end) {
    t.worker.is_in_range(kEnd - 1, kEnd, "last");
    t.ends_as(end);
  }
  std::vector<std::string> findings(const ReportOptions& options = {}) {
    result = Analyses(t.build(), options).report();
    return report::ending_findings(result);
  }

  MadeUpTrace t;
  Report result;
};

TEST_F(EndingTest, AWaitFromBeforeTheWindowKeepsItsStart) {
  work(t.main);
  t.main.blocks(kSecond, kLock);
  dump(DumpCause::kIdleGpu, 4 * kSecond);
  EXPECT_THAT(findings(), ElementsAre("GPU 0 has had no work for 5.00 s: thread 100 (main) is "
                                      "waiting for a lock in load (a.py:12)."));
  EXPECT_EQ(result.ending.threads[0].ns, 5 * kSecond);
  EXPECT_FALSE(result.ending.threads[0].may_be_longer);
  EXPECT_THAT(report::to_text(result, {}),
              HasSubstr("101 (worker): not recorded\n      [its stack"));
}

TEST_F(EndingTest, TheThreadThatLastEndedTheWaitIsNamedAsAGuess) {
  t.main.runs(kMs).blocks(2 * kMs, kLock).is_woken_by(t.loader, 899 * kMs, "");
  work(t.main);
  t.main.blocks(kSecond, kLock);
  t.loader.runs(kMs).blocks(kSecond, "fetch@a.py:7;[k]sys_recvfrom;[k]tcp_recvmsg");
  dump(DumpCause::kIdleGpu);
  EXPECT_THAT(findings()[0],
              testing::EndsWith("; it probably waits for thread 200 (loader), which is "
                                "waiting for the network in fetch (a.py:7)."));
}

TEST_F(EndingTest, ANormalExitIsNoHang) {
  work(t.main);
  t.main.blocks(kSecond, kLock).runs(kEnd - 2 * kMs).exits(kEnd - kMs);
  end_as({.status = 0});
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(EndingTest, AKilledJobIsShownAsItWasBeforeItsTeardown) {
  work(t.main);
  t.main.blocks(kSecond, kLock).runs(5 * kSecond).exits(kEnd - kMs);
  end_as({.status = 130});
  EXPECT_THAT(findings(), ElementsAre(HasSubstr("4.00 s: thread 100 (main) is waiting for a lock"),
                                      "The job then ended with status 130."));
}

TEST_F(EndingTest, APauseLikeAnEarlierOneIsNoHang) {
  work(t.main);
  t.kernel(4 * kSecond, 4001 * kMs, t.main.launches(3990 * kMs, 3991 * kMs));
  t.main.blocks(4001 * kMs, kLock);
  end_as({.is_running = 1});
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(EndingTest, AProcessThatIsDoneWithItsGpuIsNoHang) {
  work(t.loader, 1);
  t.loader.blocks(kSecond, kLock);
  t.kernel(5900 * kMs, kEnd, t.main.runs(kSecond).launches(5890 * kMs, 5891 * kMs));
  end_as({.is_running = 1});
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(EndingTest, AGpuWithUnfinishedWorkIsNotIdle) {
  work(t.main);
  t.never_finishes(t.main.launches(1999 * kMs, 2 * kSecond, "main@a.py:1;f@a.py:40"), "k", kEnd);
  t.main.blocks(2 * kSecond, "main@a.py:2;cudaDeviceSynchronize@libcudart.so;[k]futex_wait");
  dump(DumpCause::kRequest);
  EXPECT_THAT(
      findings(),
      ElementsAre("Kernel k, launched by f (a.py:40), has not finished after 4.00 s.",
                  "Meanwhile thread 100 (main) is inside cudaDeviceSynchronize in main (a.py:2)."));
  EXPECT_EQ(total_ns(result.gpu.devices[0].tail), kSecond);
}

TEST_F(EndingTest, WorkThatMayHaveFinishedIsNotBlamed) {
  work(t.main);
  for (uint64_t i = 0; i < 3; ++i)
    t.never_finishes(t.main.launches(kSecond + i, kSecond + i + 1), "k", kEnd, true);
  dump(DumpCause::kUnfinishedWork);
  EXPECT_THAT(findings()[0],
              StartsWith("One of the next 3 launches has not finished after 5.00 s"));
}

TEST_F(EndingTest, TheProcessOutsideTheCollectiveIsNamed) {
  work(t.main);
  work(t.loader, 1);
  t.main.blocks(kSecond, kAllReduce);
  t.loader.blocks(kSecond, kLock);
  dump(DumpCause::kIdleGpu);
  EXPECT_EQ(findings()[0],
            "Process 200 never entered MPI_Allreduce, in which process 100 has waited for 5.00 s: "
            "thread 200 (loader) is waiting for a lock in load (a.py:12).");
}

TEST_F(EndingTest, NoRankIsBlamedIfAllAreInside) {
  work(t.main);
  work(t.loader, 1);
  t.main.blocks(kSecond, kAllReduce);
  t.loader.blocks(2 * kSecond, kAllReduce);
  dump(DumpCause::kIdleGpu);
  EXPECT_THAT(findings()[0],
              StartsWith("All 2 recorded ranks have been inside MPI_Allreduce for up "
                         "to 5.00 s, so none of them is late"));
}

TEST_F(EndingTest, ARankThatExitedIsNamed) {
  work(t.main);
  work(t.loader, 1);
  t.main.blocks(kSecond,
                "train@a.py:5;all_reduce@/x/site-packages/torch/distributed/"
                "distributed_c10d.py:9;[k]futex_wait");
  t.loader.exits(1001 * kMs);
  dump(DumpCause::kIdleGpu);
  EXPECT_EQ(findings()[0],
            "Process 200 never entered all_reduce, in which process 100 has waited for 5.00 s: it "
            "has exited.");
}

TEST_F(EndingTest, TheStepThatCausedADumpComesFirst) {
  t.main.runs(1);
  uint64_t time = kMs;
  for (int step = 0; step < 20; ++step) {
    const uint64_t length = step == 5 ? 400 * kMs : step == 18 ? 120 * kMs : 10 * kMs;
    t.main.is_in_range(time, time + length, "step");
    t.kernel(time + 2, time + kMs, t.main.launches(time, time + 1));
    t.main.blocks(time + 2 * kMs, length > 10 * kMs ? kLock : "main@a.py:3;[k]x;[k]nanosleep");
    t.main.runs((time += length) - 1);
  }
  t.is_dump({.end = time,
             .wanted_ns = kEnd,
             .trigger_ns = 120 * kMs,
             .cause = DumpCause::kSlowStep,
             .limit_kib = 1024});
  findings();
  EXPECT_EQ(report::findings(result)[0],
            "Step 18 took 12 times the median: 118 ms in load (a.py:12), waiting for a lock.");
  EXPECT_THAT(result.warnings, testing::Contains(HasSubstr("shortened from 6.000 s")));
  EXPECT_THAT(report::to_text(result, {}), HasSubstr("because a step took 120 ms"));
}

}  // namespace
}  // namespace weave::analysis
