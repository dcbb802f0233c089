// Tests idle attribution on made-up traces. The expected rows follow from the rules under "Why the
// GPU was idle" in Documentation/reports.md, and can be checked on paper. Times are in ns.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "analysis/analyses.h"
#include "analysis/report.h"
#include "unit/made_up_trace.h"

namespace weave::analysis {
namespace {

using test::MadeUpTrace;
using timeline::WakeContext;

// One row of a GPU's table of idle causes.
struct Row {
  const char* cause;
  const char* function;
  uint64_t ns;
  const char* calls = "";       // "NAME NS" for each API call, joined by commas.
  const char* blocked_on = "";  // "THREAD CAUSE FUNCTION NS" for each line, joined by commas.
  uint32_t gpu = 0;
};

struct Story {
  const char* name;
  void (*build)(MadeUpTrace& t);
  std::vector<Row> rows;  // In any order.
  // For the cause `unknown`, words from the report's account of what the recording lacks.
  const char* missing = "";
  ReportOptions options = {};
};

void PrintTo(const Story& story, std::ostream* out) { *out << story.name; }

std::string text_of(const Row& row) {
  return fmt::format("GPU {}: {} in {}, {} ns; calls: {}; blocked on: {}", row.gpu, row.cause,
                     row.function, row.ns, row.calls, row.blocked_on);
}

std::string text_of(uint32_t gpu, Cause cause, const Where& where) {
  std::string calls, blocked_on;
  for (const NamedTime& call : where.calls)
    calls += fmt::format("{}{} {}", calls.empty() ? "" : ", ", call.name, call.ns);
  for (const BlockedOn& waker : where.blocked_on) {
    blocked_on += fmt::format("{}{} {} {} {}", blocked_on.empty() ? "" : ", ", waker.thread,
                              key_of(waker.cause), waker.function, waker.ns);
  }
  return text_of({.cause = key_of(cause),
                  .function = where.function.c_str(),
                  .ns = where.ns,
                  .calls = calls.c_str(),
                  .blocked_on = blocked_on.c_str(),
                  .gpu = gpu});
}

// The causes must add up to the idle time and the rows to their cause, each with the largest first.
void expect_sums_and_order(const DeviceSummary& device) {
  uint64_t idle_ns = 0, previous_cause_ns = UINT64_MAX;
  for (const IdleCause& cause : device.idle) {
    uint64_t rows_ns = 0, previous_row_ns = UINT64_MAX;
    for (const Where& where : cause.where) {
      EXPECT_LE(where.ns, previous_row_ns);
      rows_ns += previous_row_ns = where.ns;
    }
    EXPECT_EQ(rows_ns, cause.ns);
    EXPECT_LE(cause.ns, previous_cause_ns);
    idle_ns += previous_cause_ns = cause.ns;
  }
  EXPECT_EQ(idle_ns, device.span - device.busy);
}

// All unknown time, and no other time, must come with the one remedy that has these words.
void expect_remedy(const IdleCause& cause, const std::string& words) {
  if (cause.cause != Cause::kUnknown) {
    EXPECT_TRUE(cause.remedies.empty());
    return;
  }
  ASSERT_EQ(cause.remedies.size(), 1);
  const NamedTime& remedy = cause.remedies[0];
  EXPECT_TRUE(!words.empty() && remedy.name.find(words) != std::string::npos) << remedy.name;
  EXPECT_EQ(remedy.ns, cause.ns);
}

void expect_rows(MadeUpTrace& trace, const std::vector<Row>& rows, const char* missing,
                 const ReportOptions& options = {}) {
  const Report report = Analyses(trace.build(), options).report();
  std::vector<std::string> actual, expected;
  for (const DeviceSummary& device : report.gpu.devices) {
    expect_sums_and_order(device);
    for (const IdleCause& cause : device.idle) {
      expect_remedy(cause, missing);
      for (const Where& where : cause.where)
        actual.push_back(text_of(device.id, cause.cause, where));
    }
  }
  expected.reserve(rows.size());
  for (const Row& row : rows) expected.push_back(text_of(row));
  std::sort(actual.begin(), actual.end());
  std::sort(expected.begin(), expected.end());
  EXPECT_EQ(actual, expected);
}

// Most stories are about this gap. The GPU is busy until 100, and again from 500, when the main
// thread launches a kernel from `train` that starts at once.
void gap_from_100_to_500(MadeUpTrace& t) {
  t.kernel(0, 100);
  t.kernel(500, 600, t.main.launches(500, 510));
}

constexpr const char* kLoadFromDisk = "main;load;read@libc.so.6;[k]vfs_read;[k]io_schedule";
constexpr const char* kWaitForBatch = "main;next_batch;read@libc.so.6;[k]vfs_read;[k]pipe_read";
constexpr const char* kSendBatch = "main;send_batch;write@libc.so.6;[k]vfs_write;[k]pipe_write";
constexpr const char* kReceive = "main;receive;recv@libc.so.6;[k]tcp_recvmsg;[k]sk_wait_data";
constexpr const char* kTakeLock = "main;take_lock;[k]do_futex;[k]futex_wait";
constexpr const char* kBackOff = "main;back_off;usleep@libc.so.6;[k]do_nanosleep;[k]schedule";

// Which gaps there are, and whose thread explains them.
const Story kGaps[] = {
    {"AGapPassesFromTheHostThroughTheCallToTheDevice",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       t.main.runs(0).is_sampled(200, "main;prepare");
       t.kernel(450, 500, t.main.launches(400, 420));
     },
     {{"host_compute", "prepare", 300},
      {"api_call", "train", 20, "launch 20"},
      {"launch_latency", "train", 30}}},

    {"BackToBackKernelsLeaveNoGap",
     [](MadeUpTrace& t) {
       t.kernel(50, 100, t.main.launches(10, 20));
       t.kernel(100, 200, t.main.launches(30, 40));
     },
     {}},

    {"TheGpuIsBusyUntilTheLongestOfOverlappingKernelsEnds",
     [](MadeUpTrace& t) {
       t.kernel(0, 300);
       t.kernel(50, 100);
       t.kernel(150, 200);
       t.kernel(340, 400, t.main.launches(10, 20));
     },
     {{"launch_latency", "train", 40}}},

    {"ACopyEndsAGapJustAsAKernelDoes",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       t.copy(130, 200, t.main.launches(10, 20, "main;upload"));
       t.kernel(250, 300, t.main.launches(30, 40));
     },
     {{"launch_latency", "upload", 30}, {"launch_latency", "train", 50}}},

    {"OnlyTheThreadThatLaunchesNextCounts",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(300, "main;write_log");
       t.kernel(50, 100, t.main.launches(10, 20));
       t.worker.runs(0).blocks(60, kLoadFromDisk).runs(500);
       t.kernel(500, 600, t.worker.launches(500, 510));
     },
     {{"disk_wait", "load", 400}}},

    {"EachGpuHasItsOwnGaps",
     [](MadeUpTrace& t) {
       t.main.runs(0).blocks(50, kLoadFromDisk).runs(500);
       gap_from_100_to_500(t);
       t.kernel_on(1, 0, 300);
       t.kernel_on(1, 520, 600, t.main.launches(510, 520));
     },
     {{"disk_wait", "load", 400},
      {.cause = "disk_wait", .function = "load", .ns = 200, .gpu = 1},
      {.cause = "api_call", .function = "train", .ns = 20, .calls = "launch 20", .gpu = 1}}},

    {"GapsWithTheSameCauseAndFunctionShareARow",
     [](MadeUpTrace& t) {
       t.main.runs(0).blocks(50, kLoadFromDisk).runs(500).blocks(550, kLoadFromDisk).runs(700);
       gap_from_100_to_500(t);
       t.kernel(700, 800, t.main.launches(700, 710));
     },
     {{"disk_wait", "load", 400 + 100}}},

    {.name = "ATimeWindowCutsAGap",
     .build =
         [](MadeUpTrace& t) {
           t.main.runs(0).blocks(50, kLoadFromDisk).is_woken_by_interrupt(300).runs(500);
           gap_from_100_to_500(t);
         },
     .rows = {{"disk_wait", "load", 50}, {"cpu_starved", "load", 120}},
     .options = {.filters = {.time = TimeWindow("0.000000250,0.000000420")}}},
};

// One story for each way in which the launching thread can spend its time. The kinds of sleep have
// a table of their own, further down.
const Story kCausesOnTheHost[] = {
    {"ARunningThreadComputes",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(300, "main;prepare");
       gap_from_100_to_500(t);
     },
     {{"host_compute", "prepare", 400}}},

    {"APreemptedThreadIsStarved",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(150, "main;prepare").is_preempted(200).runs(450);
       gap_from_100_to_500(t);
     },
     {{"host_compute", "prepare", 100 + 50}, {"cpu_starved", "prepare", 250}}},

    {"AWokenThreadIsStarvedUntilItGetsACpu",
     [](MadeUpTrace& t) {
       t.main.runs(0).blocks(50, kLoadFromDisk).is_woken_by_interrupt(380).runs(500);
       gap_from_100_to_500(t);
     },
     {{"disk_wait", "load", 280}, {"cpu_starved", "load", 120}}},

    {"ACallToTheRuntimeIsNamed",
     [](MadeUpTrace& t) {
       t.main.runs(0).calls(50, 400, "clBuildProgram", "main;set_up");
       t.main.calls(400, 500, "clCreateBuffer", "main;set_up");
       gap_from_100_to_500(t);
     },
     {{"api_call", "set_up", 400, "clBuildProgram 300, clCreateBuffer 100"}}},

    {"OfNestedCallsTheOutermostIsNamed",
     [](MadeUpTrace& t) {
       t.main.runs(0).calls(100, 500, "cudaMalloc", "main;set_up").calls(200, 300, "cuMemAlloc");
       gap_from_100_to_500(t);
     },
     {{"api_call", "set_up", 400, "cudaMalloc 400"}}},

    {"OneGapCanHaveEveryKindOfWait",
     [](MadeUpTrace& t) {
       t.main.runs(0).blocks(100, kLoadFromDisk).runs(110);
       t.main.is_sampled(150, "main;prepare").blocks(210, kReceive).runs(230);
       t.main.is_sampled(250, "main;prepare").blocks(330, kWaitForBatch).runs(360);
       t.main.is_sampled(400, "main;prepare").blocks(460, kTakeLock).runs(500);
       t.main.is_sampled(550, "main;prepare").blocks(600, kBackOff).runs(650);
       t.kernel(0, 100);
       t.kernel(650, 700, t.main.launches(650, 660));
     },
     {{"disk_wait", "load", 10},
      {"network_wait", "receive", 20},
      {"ipc_wait", "next_batch", 30},
      {"lock_wait", "take_lock", 40},
      {"sleep", "back_off", 50},
      {"host_compute", "prepare", 4 * 100}}},
};

// After the launching call has returned. In these stories GPU 0 is idle from 100 to 500, and the
// call that launches its next kernel returns at 60.
const Story kCausesOnTheDevice[] = {
    {"ASubmittedKernelThatHasNotStartedIsLatency",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       t.kernel(500, 600, t.main.launches(50, 60));
     },
     {{"launch_latency", "train", 400}}},

    {"ALaunchThatNamesEventsWaitsForTheOtherGpu",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       t.kernel_on(1, 0, 470);
       t.kernel(500, 600, t.main.launches_after_events(50, 60));
     },
     {{"device_dependency", "train", 370}, {"launch_latency", "train", 30}}},

    {"ALaunchAfterAStreamWaitWaitsForTheOtherGpu",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       t.kernel_on(1, 0, 470);
       t.main.calls(30, 40, "cudaStreamWaitEvent");
       t.kernel(500, 600, t.main.launches(50, 60));
     },
     {{"device_dependency", "train", 370}, {"launch_latency", "train", 30}}},

    {"ARecordedWaitLastsUntilItsWorkEndsHoweverEarly",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       const auto awaited = t.main.launches(10, 20), waiting = t.main.launches(50, 60);
       t.kernel_on(1, 30, 150, awaited);
       t.kernel_on(1, 150, 490, t.main.launches(70, 80));
       t.waits_for(waiting, 1, awaited);
       t.kernel(500, 600, waiting);
     },
     {{"device_dependency", "train", 50}, {"launch_latency", "train", 350}}},

    {"ARecordedWaitMayNameCallsInsteadOfQueues",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       const auto awaited = t.main.launches(10, 20), waiting = t.main.launches(50, 60);
       t.kernel_on(1, 30, 470, awaited);
       t.waits_for_exactly(waiting, awaited);
       t.kernel(500, 600, waiting);
     },
     {{"device_dependency", "train", 370}, {"launch_latency", "train", 30}}},

    {"AProcessThatRecordsWaitsGetsNoGuess",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       t.kernel_on(1, 0, 470);
       const auto launch = t.main.launches_after_events(50, 60);
       t.has_sync(launch, timeline::SyncKind::kHostForQueue);
       t.kernel(500, 600, launch);
     },
     {{"launch_latency", "train", 400}}},

    {"AWaitForAHostFunctionHoldsUpOnlyTheNextWork",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       const auto first = t.main.launches(50, 60), second = t.main.launches(70, 80);
       t.has_sync(first, timeline::SyncKind::kQueueForOutside);
       t.kernel(500, 600, first);
       t.kernel(630, 700, second);
     },
     {{"device_dependency", "train", 400}, {"launch_latency", "train", 30}}},

    {"OnlyTheFirstNodeOfAGraphHasALaunchLatency",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       const auto graph = t.main.launches_graph(50, 60);
       t.kernel(130, 200, graph);
       t.kernel(205, 300, graph);
       t.kernel(307, 400, graph);
     },
     {{"launch_latency", "train", 30}, {"graph_gap", "train", 12}}},

    {"APauseWhileAGraphIsStillBeingLaunchedIsTheCalls",
     [](MadeUpTrace& t) {
       const auto graph = t.main.launches_graph(0, 150);
       t.kernel(10, 100, graph);
       t.kernel(170, 200, graph);
     },
     {{"api_call", "train", 50, "cudaGraphLaunch 50"}, {"graph_gap", "train", 20}}},

    {"TheWaitIsForTheOtherGpuThatEndsLast",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       t.kernel_on(1, 0, 480);
       t.kernel_on(2, 0, 400);
       t.kernel(500, 600, t.main.launches_after_events(50, 60));
     },
     {{"device_dependency", "train", 380}, {"launch_latency", "train", 20}}},

    {"WithNoSignOfAWaitTheOtherGpuIsACoincidence",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       t.kernel_on(1, 0, 470);
       t.kernel(500, 600, t.main.launches(50, 60));
     },
     {{"launch_latency", "train", 400}}},

    {"AKernelThatEndsInTheFirstHalfWasNotWaitedFor",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       t.kernel_on(1, 0, 299);
       t.kernel(500, 600, t.main.launches_after_events(50, 60));
     },
     {{"launch_latency", "train", 400}}},

    {"AKernelThatEndsJustInTheSecondHalfWasWaitedFor",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       t.kernel_on(1, 0, 301);
       t.kernel(500, 600, t.main.launches_after_events(50, 60));
     },
     {{"device_dependency", "train", 201}, {"launch_latency", "train", 199}}},

    {"AKernelThatIsStillRunningWasNotWaitedFor",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       t.kernel_on(1, 0, 550);
       t.kernel(500, 600, t.main.launches_after_events(50, 60));
     },
     {{"launch_latency", "train", 400}}},

    {"AnotherProcessesKernelWasNotWaitedFor",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       t.kernel_on(1, 30, 470, t.loader.launches(10, 20));
       t.kernel(500, 600, t.main.launches_after_events(50, 60));
     },
     {{"launch_latency", "train", 400}}},

    {"OneGpuNeverWaitsForAnother",
     [](MadeUpTrace& t) {
       t.kernel(0, 100);
       t.kernel(500, 600, t.main.launches_after_events(50, 60));
     },
     {{"launch_latency", "train", 400}}},
};

// Two causes apply at once, and the one that comes first in the manual's table wins.
const Story kPrecedence[] = {
    {"ADependencyComesBeforeAStarvedThread",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_preempted(80).runs(550);
       t.kernel(0, 100);
       t.kernel_on(1, 0, 500);
       t.kernel(500, 600, t.main.launches_after_events(50, 60));
     },
     {{"device_dependency", "train", 400}}},

    {"ADependencyBeginsOnlyWhenTheCallHasReturned",
     [](MadeUpTrace& t) {
       t.main.runs(0).blocks(50, kLoadFromDisk).runs(300);
       t.kernel(0, 100);
       t.kernel_on(1, 0, 470);
       t.kernel(500, 600, t.main.launches_after_events(300, 320));
     },
     {{"disk_wait", "load", 200},
      {"api_call", "train", 20, "launch 20"},
      {"device_dependency", "train", 150},
      {"launch_latency", "train", 30}}},

    {"LatencyComesBeforeAnythingThatTheThreadDoes",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(120, "main;prepare").is_preempted(150).runs(200);
       t.main.blocks(250, kLoadFromDisk).runs(300).calls(350, 600, "clFinish", "main;finish");
       t.kernel(0, 100);
       t.kernel(500, 600, t.main.launches(50, 60));
     },
     {{"launch_latency", "train", 400}}},

    {"LatencyComesBeforeLostRecords",
     [](MadeUpTrace& t) {
       t.loses_records(200, 300);
       t.kernel(0, 100);
       t.kernel(500, 600, t.main.launches(50, 60));
     },
     {{"launch_latency", "train", 400}}},

    {"PreemptionComesBeforeTheCallThatItInterrupts",
     [](MadeUpTrace& t) {
       t.main.runs(0).calls(100, 500, "clBuildProgram", "main;set_up").is_preempted(200).runs(450);
       gap_from_100_to_500(t);
     },
     {{"api_call", "set_up", 150, "clBuildProgram 150"}, {"cpu_starved", "set_up", 250}}},

    {"WaitingForACpuAfterASleepComesBeforeTheCall",
     [](MadeUpTrace& t) {
       t.main.runs(0).calls(100, 500, "clFinish", "main;finish");
       t.main.blocks(150, "main;finish;[k]do_futex;[k]futex_wait");
       t.main.is_woken_by_interrupt(400).runs(470);
       gap_from_100_to_500(t);
     },
     {{"api_call", "finish", 330, "clFinish 330"}, {"cpu_starved", "finish", 70}}},

    {"ACallComesBeforeEveryKindOfSleepInIt",
     [](MadeUpTrace& t) {
       t.main.runs(0).calls(100, 500, "clBuildProgram", "main;set_up");
       t.main.blocks(110, kLoadFromDisk).runs(150).blocks(160, kReceive).runs(200);
       t.main.blocks(210, kWaitForBatch).runs(250).blocks(260, kTakeLock).runs(300);
       t.main.blocks(310, kBackOff).runs(350);
       gap_from_100_to_500(t);
     },
     {{"api_call", "set_up", 400, "clBuildProgram 400"}}},

    {"ACallComesBeforeComputingInIt",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(150, "main;prepare");
       t.main.calls(200, 500, "clBuildProgram", "main;set_up");
       t.main.is_sampled(300, "main;set_up;optimise@libLLVM.so.15");
       gap_from_100_to_500(t);
     },
     {{"host_compute", "prepare", 100}, {"api_call", "set_up", 300, "clBuildProgram 300"}}},

    {"ACallComesBeforeNotKnowingWhatTheThreadDid",
     [](MadeUpTrace& t) {
       t.main.calls(200, 500, "clBuildProgram", "main;set_up");
       gap_from_100_to_500(t);
     },
     {{"unknown", "[unknown]", 100}, {"api_call", "set_up", 300, "clBuildProgram 300"}},
     "no context switches"},
};

// The function in the "where" column.
const Story kWhere[] = {
    {"TheKernelAndTheRuntimesAreSkipped",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(
           300,
           "main;reduce;MPI_Allreduce@libmpi.so.40;cuMemcpy@libcuda.so.1;new@libstdc++.so.6;"
           "malloc@libc.so.6;[k]do_page_fault");
       gap_from_100_to_500(t);
     },
     {{"host_compute", "reduce", 400}}},

    {"TheStandardLibrarysTemplatesAreSkipped",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(300, "main;shuffle;void std::sort<int*>(int*, int*)");
       gap_from_100_to_500(t);
     },
     {{"host_compute", "shuffle", 400}}},

    {"PythonOutsideItsStandardLibraryComesBeforeNativeCode",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(300,
                                 "epoch@/job/train.py;parse@/job/data.py;"
                                 "loads@/usr/lib/python3.12/json/decoder.py;scan@_json.so");
       gap_from_100_to_500(t);
     },
     {{"host_compute", "parse", 400}}},

    {"AnotherLibraryIsTheUsersOwn",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(300, "main;prepare;inflate@libz.so.1");
       gap_from_100_to_500(t);
     },
     {{"host_compute", "inflate", 400}}},

    {.name = "SkipLibrarySkipsIt",
     .build =
         [](MadeUpTrace& t) {
           t.main.runs(0).is_sampled(300, "main;prepare;inflate@libz.so.1");
           gap_from_100_to_500(t);
         },
     .rows = {{"host_compute", "prepare", 400}},
     .options = {.libraries = {.skip = {"libz.*"}}}},

    {.name = "KeepLibraryKeepsARuntime",
     .build =
         [](MadeUpTrace& t) {
           t.main.runs(0).is_sampled(300, "main;prepare;memcpy@libc.so.6");
           gap_from_100_to_500(t);
         },
     .rows = {{"host_compute", "memcpy", 400}},
     .options = {.libraries = {.keep = {"libc.*"}}}},

    {"SamplesDivideTheTimeOnTheCpu",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(150, "main;decode").is_sampled(250, "main;resize");
       t.main.is_sampled(350, "main;resize").is_sampled(450, "main;resize");
       gap_from_100_to_500(t);
     },
     {{"host_compute", "decode", 100}, {"host_compute", "resize", 300}}},

    {"ASampleSaysNothingOfTheOtherSideOfASleep",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(190, "main;decode").blocks(200, kBackOff).runs(220);
       t.main.is_sampled(490, "main;resize");
       gap_from_100_to_500(t);
     },
     {{"host_compute", "decode", 100}, {"sleep", "back_off", 20}, {"host_compute", "resize", 280}}},

    // A sample stands for 100 ns, so one sample is the fair share of four gaps of 25 ns.
    {"OneSampleSpeaksForSeveralShortGaps",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(290, "main;prepare");
       t.kernel(0, 175);
       for (uint64_t at = 200; at <= 500; at += 100)
         t.kernel(at, at + 75, t.main.launches(at, at + 10));
     },
     {{"host_compute", "prepare", 4 * 25}}},

    {"WithNoSampleTheTimeStaysWithTheLaunchingFunction",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_preempted(200).runs(350);
       gap_from_100_to_500(t);
     },
     {{"host_compute", "train", 250}, {"cpu_starved", "train", 150}}},

    {"ACallWithNoStackTakesThatOfASampleInIt",
     [](MadeUpTrace& t) {
       t.main.runs(0).calls(100, 500, "clBuildProgram");
       t.main.is_sampled(300, "main;set_up;clBuildProgram@libOpenCL.so.1");
       gap_from_100_to_500(t);
     },
     {{"api_call", "set_up", 400, "clBuildProgram 400"}}},

    {"ACallWithNoStackAtAllIsListedUnderItsOwnName",
     [](MadeUpTrace& t) {
       t.main.runs(0).calls(100, 500, "clBuildProgram");
       gap_from_100_to_500(t);
     },
     {{"api_call", "clBuildProgram", 400, "clBuildProgram 400"}}},
};

// The "blocked on" lines.
const Story kBlockedOn[] = {
    {"AWaitShowsWhatTheWakerInAnotherProcessDid",
     [](MadeUpTrace& t) {
       t.loader.runs(0).blocks(20, kLoadFromDisk).runs(350).is_sampled(400, "main;decode");
       t.main.runs(0).blocks(50, kWaitForBatch).is_woken_by(t.loader, 500, kSendBatch).runs(500);
       gap_from_100_to_500(t);
     },
     {{.cause = "ipc_wait",
       .function = "next_batch",
       .ns = 400,
       .blocked_on = "loader disk_wait load 250, loader host_compute decode 150"}}},

    {"ALockShowsItsHolderOnlyUntilTheWakeUp",
     [](MadeUpTrace& t) {
       t.worker.runs(0).is_sampled(200, "main;save_checkpoint").is_sampled(450, "main;tidy_up");
       t.main.runs(0).blocks(50, kTakeLock).is_woken_by(t.worker, 400, "[k]futex_wake").runs(500);
       gap_from_100_to_500(t);
     },
     {{.cause = "lock_wait",
       .function = "take_lock",
       .ns = 300,
       .blocked_on = "worker host_compute save_checkpoint 300"},
      {"cpu_starved", "take_lock", 100}}},

    {"TheThreadThatAnInterruptHappenedToStopIsNoWaker",
     [](MadeUpTrace& t) {
       t.worker.runs(0).is_sampled(300, "main;write_log");
       t.main.runs(0).blocks(50, kLoadFromDisk);
       t.main.is_woken_by(t.worker, 500, "main;write_log;[k]bio_endio", WakeContext::kInterrupt);
       t.main.runs(500);
       gap_from_100_to_500(t);
     },
     {{"disk_wait", "load", 400}}},

    {"ASenderOnTheLoopbackDeviceIsAWaker",
     [](MadeUpTrace& t) {
       t.loader.runs(0).is_sampled(300, "main;decode");
       t.main.runs(0).blocks(50, kReceive);
       t.main.is_woken_by(t.loader, 500, "main;[k]tcp_sendmsg;[k]do_softirq;[k]net_rx_action",
                          WakeContext::kSoftInterrupt);
       t.main.runs(500);
       gap_from_100_to_500(t);
     },
     {{.cause = "network_wait",
       .function = "receive",
       .ns = 400,
       .blocked_on = "loader host_compute decode 400"}}},

    {"ASenderThatANetworkCardInterruptedIsNoWaker",
     [](MadeUpTrace& t) {
       t.loader.runs(0).is_sampled(300, "main;decode");
       t.main.runs(0).blocks(50, kReceive);
       t.main.is_woken_by(t.loader, 500, "main;[k]tcp_sendmsg;[k]irq_exit_rcu;[k]net_rx_action",
                          WakeContext::kSoftInterrupt);
       t.main.runs(500);
       gap_from_100_to_500(t);
     },
     {{"network_wait", "receive", 400}}},
};

constexpr const char* kTakeGil =
    "step@/job/train.py;@/usr/bin/python3.11;pthread_cond_timedwait@libc.so.6;[k]futex_wait";
constexpr const char* kWaitForTask =
    "run@libtorch_cpu.so;pthread_cond_wait@libc.so.6;[k]futex_wait";

// Waits that lead from thread to thread.
const Story kChains[] = {
    {"AWaitIsFollowedThroughAThreadThatOnlyPassedItOn",
     [](MadeUpTrace& t) {
       t.loader.runs(0).is_sampled(300, "main;decode");
       t.worker.runs(0).blocks(20, kWaitForBatch).is_woken_by(t.loader, 450, kSendBatch);
       t.worker.runs(450).is_sampled(480, "pin");
       t.main.runs(0).blocks(50, kTakeLock).is_woken_by(t.worker, 500, "[k]futex_wake").runs(500);
       gap_from_100_to_500(t);
     },
     {{.cause = "lock_wait",
       .function = "take_lock",
       .ns = 400,
       .blocked_on = "loader host_compute decode 350, worker host_compute pin 50"}}},

    {"AFeederThatIsStarvedBeforeItHasAnythingToSendIsNotTheRoot",
     [](MadeUpTrace& t) {
       t.loader.runs(0).is_sampled(300, "main;decode");
       t.worker.runs(0).is_preempted(50).runs(199).blocks(200, kWaitForBatch);
       t.worker.is_woken_by(t.loader, 500, kSendBatch).runs(500);
       t.main.runs(0).blocks(50, kTakeLock).is_woken_by(t.worker, 500, "[k]futex_wake").runs(500);
       gap_from_100_to_500(t);
     },
     {{.cause = "lock_wait",
       .function = "take_lock",
       .ns = 400,
       .blocked_on = "loader host_compute decode 399, worker host_compute [unknown] 1"}}},

    {"AWaitForTheGilThatTimesOutIsBlockedOnTheHolderToo",
     [](MadeUpTrace& t) {
       t.worker.runs(0).is_sampled(300, "log@/job/train.py");
       t.main.runs(0).blocks(50, kTakeGil).is_woken_by_interrupt(300).runs(300);
       t.main.blocks(301, kTakeGil).is_woken_by(t.worker, 500, "[k]futex_wake").runs(500);
       gap_from_100_to_500(t);
     },
     {{.cause = "gil_wait",
       .function = "step",
       .ns = 399,
       .blocked_on = "worker host_compute log 399"},
      {"host_compute", "train", 1}}},

    {"ALockOfPythonsOwnIsNotTheGil",
     [](MadeUpTrace& t) {
       t.main.runs(0).blocks(
           50, "step@/job/train.py;@/usr/bin/python3.11;sem_wait@libc.so.6;[k]futex_wait");
       t.main.runs(500);
       gap_from_100_to_500(t);
     },
     {{"lock_wait", "step", 400}}},

    {"AGapGoesToTheThreadThatGaveTheLauncherItsWork",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(300, "main;prepare");
       t.worker.runs(0)
           .blocks(20, kWaitForTask)
           .is_woken_by(t.main, 500, "[k]futex_wake")
           .runs(500);
       t.kernel(0, 100);
       t.kernel(500, 600, t.worker.launches(500, 510));
     },
     {{"host_compute", "prepare", 400}}},

    {"ALauncherThatWantsAMutexKeepsItsWait",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(300, "main;prepare");
       t.worker.runs(0).blocks(20, kTakeLock).is_woken_by(t.main, 500, "[k]futex_wake").runs(500);
       t.kernel(0, 100);
       t.kernel(500, 600, t.worker.launches(500, 510));
     },
     {{.cause = "lock_wait",
       .function = "take_lock",
       .ns = 400,
       .blocked_on = "main host_compute prepare 400"}}},

    {"TheTimeBeforeALauncherStartsIsItsParents",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(300, "main;prepare");
       t.worker.is_started_by(t.main, 480).runs(500);
       t.kernel(0, 100);
       t.kernel(500, 600, t.worker.launches(500, 510));
     },
     {{"host_compute", "prepare", 380}, {"cpu_starved", "train", 20}}},
};

// The places of Python programs, and ranges in place of frames.
const Story kPlaces[] = {
    {"ACollectionIsAtTheLineThatSetItOff",
     [](MadeUpTrace& t) {
       t.main.runs(0)
           .is_sampled(200, "parse@/job/data.py:7")
           .is_sampled(400, "parse@/job/data.py:7;[gc]");
       gap_from_100_to_500(t);
     },
     {{"host_compute", "parse", 200}, {"gc", "parse", 200}}},

    {"TwoFunctionsOfOneNameStayApart",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(150, "forward@/job/a.py:7").is_sampled(250, "forward@/job/b.py:7");
       gap_from_100_to_500(t);
     },
     {{"host_compute", "forward", 100}, {"host_compute", "forward", 300}}},

    {"AFrameworkIsLookedPast",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(300,
                                 "step@/job/train.py;forward@/env/site-packages/torch/linear.py");
       gap_from_100_to_500(t);
     },
     {{"host_compute", "step", 400}}},

    {"AForkedWorkerIsNotInItsParentsFunction",
     [](MadeUpTrace& t) {
       t.loader.runs(0).is_sampled(
           300,
           "main@/job/train.py;_bootstrap@/usr/lib/python3.11/multiprocessing/process.py;"
           "load@/env/site-packages/PIL/ImageFile.py;decode_mcu@libjpeg.so");
       t.main.runs(0).blocks(50, kWaitForBatch).is_woken_by(t.loader, 500, kSendBatch).runs(500);
       gap_from_100_to_500(t);
     },
     {{.cause = "ipc_wait",
       .function = "next_batch",
       .ns = 400,
       .blocked_on = "loader host_compute load 400"}}},

    {"WithoutAFrameTheInnermostRangeNamesTheTime",
     [](MadeUpTrace& t) {
       t.main.runs(0).blocks(50, "usleep@libc.so.6;[k]do_nanosleep").runs(500);
       t.main.is_in_range(150, 450, "step").is_in_range(200, 230, "load");
       gap_from_100_to_500(t);
     },
     {{"sleep", "[unknown]", 100}, {"sleep", "step", 270}, {"sleep", "load", 30}}},
};

TEST(IdleEdges, RunFromTheStartOfTheRecordingToTheEndOfTheJob) {
  MadeUpTrace t;
  t.main.is_in_range(10, 2000, "the recording").runs(0).is_sampled(100, "main;compile");
  t.kernel(300, 400, t.main.launches(280, 300));
  t.main.blocks(400, kTakeLock).runs(1400).exits(1400);
  const DeviceSummary device = Analyses(t.build(), {}).report().gpu.devices.at(0);
  EXPECT_TRUE(device.idle.empty());
  ASSERT_EQ(device.lead.size(), 2);
  EXPECT_EQ(text_of(0, device.lead[0].cause, device.lead[0].where.at(0)),
            text_of({"host_compute", "compile", 270}));
  ASSERT_EQ(device.tail.size(), 1);
  EXPECT_EQ(text_of(0, device.tail[0].cause, device.tail[0].where.at(0)),
            text_of({"lock_wait", "take_lock", 1000}));
}

// The cause `unknown`, and what the report says is missing.
const Story kMissingData[] = {
    {"TheLaunchingCallWasNotRecorded",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(300, "main;prepare");
       t.kernel(0, 100);
       t.kernel(500, 600);
     },
     {{"unknown", "[unknown]", 400}},
     "launching calls are not in the recording"},

    {"TheLaunchingCallWasAmongLostRecords",
     [](MadeUpTrace& t) {
       t.loses_records(450, 550);
       t.kernel(0, 100);
       t.kernel(500, 600);
     },
     {{"unknown", "[unknown]", 400}},
     "records were lost"},

    {"ContextSwitchesWereNotRecorded",
     gap_from_100_to_500,
     {{"unknown", "[unknown]", 400}},
     "no context switches"},

    {"TheThreadIsOnlyEverSeenToLeaveItsCpu",
     [](MadeUpTrace& t) {
       t.main.blocks(200, kLoadFromDisk).blocks(300, kLoadFromDisk);
       gap_from_100_to_500(t);
     },
     {{"unknown", "[unknown]", 400}},
     "no context switches"},

    {"ASleepHasNoStack",
     [](MadeUpTrace& t) {
       t.main.runs(0).blocks(50, "").runs(500);
       gap_from_100_to_500(t);
     },
     {{"unknown", "[unknown]", 400}},
     "no named kernel stack"},

    {"RecordsWereLostInTheMiddleOfAWait",
     [](MadeUpTrace& t) {
       t.main.runs(0).blocks(50, kLoadFromDisk).runs(500);
       t.loses_records(200, 320);
       gap_from_100_to_500(t);
     },
     {{"disk_wait", "load", 100 + 180}, {"unknown", "[unknown]", 120}},
     "records were lost"},

    {"TheRecordingWasPaused",
     [](MadeUpTrace& t) {
       t.main.runs(0).is_sampled(150, "main;prepare");
       t.pauses(200, 500);
       gap_from_100_to_500(t);
     },
     {{"host_compute", "prepare", 100}, {"unknown", "[unknown]", 300}},
     "was paused"},

    {"AnImportedTraceShowsFunctionsButNotThreadStates",
     [](MadeUpTrace& t) {
       t.is_imported();
       t.main.is_in(50, 550, "train.py(10): step").is_in(200, 450, "aten::stack");
       t.main.is_in(300, 420, "data.py(7): collate");
       gap_from_100_to_500(t);
     },
     {{"unknown", "step", 280}, {"unknown", "collate", 120}},
     "an imported trace"},
};

class Idle : public testing::TestWithParam<Story> {};

TEST_P(Idle, HasTheseRows) {
  const Story& story = GetParam();
  MadeUpTrace trace;
  story.build(trace);
  expect_rows(trace, story.rows, story.missing, story.options);
}

const testing::PrintToStringParamName kByName;
INSTANTIATE_TEST_SUITE_P(Gaps, Idle, testing::ValuesIn(kGaps), kByName);
INSTANTIATE_TEST_SUITE_P(Host, Idle, testing::ValuesIn(kCausesOnTheHost), kByName);
INSTANTIATE_TEST_SUITE_P(Device, Idle, testing::ValuesIn(kCausesOnTheDevice), kByName);
INSTANTIATE_TEST_SUITE_P(Precedence, Idle, testing::ValuesIn(kPrecedence), kByName);
INSTANTIATE_TEST_SUITE_P(Where, Idle, testing::ValuesIn(kWhere), kByName);
INSTANTIATE_TEST_SUITE_P(BlockedOn, Idle, testing::ValuesIn(kBlockedOn), kByName);
INSTANTIATE_TEST_SUITE_P(Chains, Idle, testing::ValuesIn(kChains), kByName);
INSTANTIATE_TEST_SUITE_P(Places, Idle, testing::ValuesIn(kPlaces), kByName);
INSTANTIATE_TEST_SUITE_P(Missing, Idle, testing::ValuesIn(kMissingData), kByName);

// The launching thread sleeps through the whole gap, and an interrupt wakes it.
struct Sleep {
  const char* cause;
  const char* stack;             // Below `main;wait`.
  const char* waker_stack = "";  // Of the interrupt.
  const char* missing = "";
};

constexpr const char* kPoll = "[k]__x64_sys_poll;[k]do_sys_poll;[k]schedule";

constexpr Sleep kSleeps[] = {
    {"disk_wait", "[k]vfs_read;[k]filemap_read;[k]io_schedule"},
    {"disk_wait", "[k]__x64_sys_fsync;[k]jbd2_log_wait_commit"},
    {"disk_wait", "[k]vfs_read;[k]fuse_simple_request"},
    {"network_wait", "[k]tcp_recvmsg;[k]sk_wait_data"},
    {"network_wait", "[k]udp_recvmsg;[k]schedule"},
    {"ipc_wait", "[k]vfs_read;[k]pipe_read"},
    {"ipc_wait", "[k]vfs_read;[k]anon_pipe_read"},
    {"ipc_wait", "[k]sock_recvmsg;[k]unix_stream_read_generic"},
    {"ipc_wait", "[k]kernel_wait4;[k]do_wait"},
    {"lock_wait", "[k]do_futex;[k]futex_wait_queue"},
    {"lock_wait", "[k]vm_mmap_pgoff;[k]rwsem_down_write_slowpath"},
    {"lock_wait", "[k]__x64_sys_flock;[k]schedule"},
    {"sleep", "[k]hrtimer_nanosleep;[k]schedule"},
    {"sleep", "[k]do_sigtimedwait;[k]schedule"},

    // The compiler's suffix on a function's name does not hide it.
    {"ipc_wait", "[k]do_wait.constprop.0;[k]schedule"},

    // Where a stack fits two causes, the one that comes first in the manual's table wins.
    {"disk_wait", "[k]nfs_file_read;[k]tcp_sendmsg;[k]sk_stream_wait_memory"},
    {"disk_wait", "[k]pipe_read;[k]filemap_fault;[k]io_schedule"},
    {"disk_wait", "[k]ext4_file_write_iter;[k]rwsem_down_write_slowpath"},
    {"disk_wait", "[k]hrtimer_nanosleep;[k]do_swap_page"},
    {"network_wait", "[k]inet_ioctl;[k]__mutex_lock"},
    {"ipc_wait", "[k]pipe_write;[k]__mutex_lock"},

    // Only a poll goes by its waker's stack. A lock that times out is still a lock.
    {"lock_wait", "[k]do_futex;[k]futex_wait_queue", "[k]hrtimer_interrupt;[k]hrtimer_wakeup"},
    {"network_wait", kPoll, "[k]net_rx_action;[k]tcp_data_ready"},
    {"ipc_wait", kPoll, "[k]vfs_write;[k]pipe_write"},
    {"disk_wait", kPoll, "[k]blk_mq_end_request;[k]aio_complete"},
    {"sleep", kPoll, "[k]hrtimer_interrupt;[k]hrtimer_wakeup"},
    {"ipc_wait", "[k]core_sys_select;[k]do_select", "[k]unix_stream_sendmsg;[k]sock_def_readable"},
    {"ipc_wait", "[k]do_epoll_wait;[k]ep_poll", "[k]vfs_write;[k]eventfd_write"},

    // What the waker's interrupt happened to stop says nothing about the poll.
    {"sleep", kPoll, "[k]tcp_sendmsg;[k]hrtimer_interrupt;[k]hrtimer_wakeup"},
    {"network_wait", kPoll, "[k]filemap_read;[k]irq_exit_rcu;[k]net_rx_action"},

    {"unknown", kPoll, "", "its waker was not recorded"},
    {"unknown", "[k];[k]", "", "no named kernel stack"},
    {"unknown", "[k]tty_read;[k]n_tty_read", "", "part of the kernel that we do not class"},
};

TEST(IdleSleeps, AreToldApartByTheirKernelStacks) {
  for (const Sleep& sleep : kSleeps) {
    SCOPED_TRACE(fmt::format("asleep in '{}', woken from '{}'", sleep.stack, sleep.waker_stack));
    MadeUpTrace t;
    t.main.runs(0).blocks(50, fmt::format("main;wait;{}", sleep.stack));
    t.main.is_woken_by_interrupt(500, sleep.waker_stack).runs(500);
    gap_from_100_to_500(t);
    expect_rows(t, {{sleep.cause, "wait", 400}}, sleep.missing);
  }
}

}  // namespace
}  // namespace weave::analysis
