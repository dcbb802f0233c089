// Tests the summaries of a report, and the parts of the timeline that they depend on. Idle causes
// have their own tests in idle_test.cpp.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "analysis/analyses.h"
#include "report/text.h"
#include "timeline/range_names.h"
#include "timeline/recording.h"
#include "timeline/repeats.h"

namespace weave::analysis {
namespace {

using timeline::CounterPoint;
using timeline::GpuEvent;
using timeline::OperationKind;

GpuEvent kernel(uint32_t pid, uint64_t correlation, uint64_t start, uint64_t end,
                uint32_t agent = 0) {
  return {.emitter = {pid},
          .correlation = correlation,
          .start = start,
          .end = end,
          .kernel_id = 1,
          .agent = agent};
}

timeline::ApiCall call(uint32_t pid, uint64_t correlation, uint64_t start) {
  return {.emitter = {pid},
          .tid = pid,
          .correlation = correlation,
          .start = start,
          .end = start + 1,
          .name = "launch"};
}

TEST(RangeNames, LoseOnlyPyTorchsRunningNumbers) {
  using timeline::without_running_numbers;
  EXPECT_EQ(without_running_numbers(
                "aten::mm, seq = 7, op_id = 12, sizes = [[3, 4]], input_op_ids = [(11,0)]"),
            "aten::mm, sizes = [[3, 4]]");
  EXPECT_EQ(without_running_numbers("MmBackward0, stashed seq = 7"), "MmBackward0");
  EXPECT_EQ(without_running_numbers("layer = 3, seq = long"), "layer = 3, seq = long");
}

// Collects events in any order, and makes a report of them.
struct Events {
  void add(const GpuEvent& operation) { operations.push_back(operation); }
  void add(const timeline::ApiCall& api_call) { calls.push_back(api_call); }

  Report report(const timeline::Recording& recording) const {
    const timeline::Trace trace([&](timeline::Sink& sink) {
      for (const GpuEvent& operation : operations) sink.gpu_event(operation);
      for (const timeline::ApiCall& api_call : calls) sink.api_call(api_call);
      for (const CounterPoint& point : points) sink.counter_point(point);
      for (const timeline::Range& range : ranges) sink.range(range);
      return recording;
    });
    return Analyses(trace, {}).report();
  }

  std::vector<GpuEvent> operations;
  std::vector<timeline::ApiCall> calls;
  std::vector<CounterPoint> points;
  std::vector<timeline::Range> ranges;
};

TEST(Gpu, BusyTimeIsTheUnionOfKernelsAndCopies) {
  std::mt19937 random(1);
  Events gpu;
  std::vector<bool> busy(100'000);
  for (int i = 0; i < 1000; ++i) {
    const uint64_t start = 1 + random() % 99'000;
    GpuEvent operation = kernel(1, 0, start, start + 1 + random() % 200);
    if (i % 4 == 0) operation.kind = OperationKind::kFill;
    for (uint64_t t = start; t < operation.end; ++t) busy[t] = true;
    gpu.add(operation);
  }
  timeline::Recording recording;
  const DeviceSummary device = gpu.report(recording).gpu.devices.at(0);
  EXPECT_EQ(device.dispatches, 750);
  EXPECT_EQ(device.busy, std::count(busy.begin(), busy.end(), true));
  EXPECT_EQ(device.span, std::find(busy.rbegin(), busy.rend(), true).base() -
                             std::find(busy.begin(), busy.end(), true));
}

TEST(Gpu, CorrelatesWithinAProcessWhateverTheOrder) {
  Events gpu;
  gpu.add(kernel(1, 7, 110, 120));
  gpu.add(kernel(1, 7, 1030, 1040));  // The same id is used again after an exec.
  gpu.add(kernel(2, 7, 110, 120));    // This process made no call with that id.
  gpu.add(kernel(1, 8, 190, 195));    // This starts before its call.
  gpu.add(call(1, 7, 1000));
  gpu.add(call(1, 7, 100));
  gpu.add(call(1, 8, 200));
  timeline::Recording recording;
  const GpuSummary summary = gpu.report(recording).gpu;
  EXPECT_EQ(summary.uncorrelated, 1);
  EXPECT_EQ(summary.before_launch, 1);
  EXPECT_EQ(summary.kernels.at(0).launch_latency.total(), 10 + 30);
  EXPECT_EQ(gpu.report(recording).warnings.size(), 1);
}

TEST(Gpu, DevicesAreKnownByIdentityNotByNumber) {
  timeline::Recording recording;
  recording.names.add_device({1}, 0, {"0000:03:00.0", "a"});
  recording.names.add_device({2}, 0, {"0000:04:00.0", "b"});
  recording.names.add_device({2}, 1, {"0000:03:00.0", "a"});
  Events gpu;
  gpu.add(kernel(1, 1, 10, 20, 0));
  gpu.add(kernel(2, 1, 10, 20, 0));
  gpu.add(kernel(2, 2, 30, 40, 1));
  const std::vector<DeviceSummary> devices = gpu.report(recording).gpu.devices;
  ASSERT_EQ(devices.size(), 2);
  EXPECT_EQ(std::pair(devices[0].id, devices[0].dispatches), std::pair(0U, 2UL));
  EXPECT_EQ(std::pair(devices[1].id, devices[1].dispatches), std::pair(1U, 1UL));
}

TEST(Names, ChunksMayComeInAnyOrderAndAMissingOneIsMarked) {
  timeline::Names names;
  names.add_chunk({1}, 5, 6, 9, "ghi");
  names.add_chunk({1}, 5, 0, 9, "abc");
  EXPECT_TRUE(names.kernel({1}, 5).cut_short);
  names.add_chunk({1}, 5, 3, 9, "def");
  EXPECT_EQ(names.kernel({1}, 5).name, "abcdefghi");
  EXPECT_EQ(names.kernel({2}, 5).name, "kernel 5");
}

TEST(Repeats, AreFoundWithinOneRingOnly) {
  timeline::Repeats repeats;
  const auto is_repeat = [&](uint32_t cpu, uint64_t time, std::string_view raw) {
    perfdata::Sample sample;
    sample.cpu = cpu;
    sample.raw = std::as_bytes(std::span(raw));
    return repeats.is_repeat({}, sample, time);
  };
  EXPECT_FALSE(is_repeat(0, 10, "a") || is_repeat(0, 11, "b") || is_repeat(1, 5, "c"));
  EXPECT_TRUE(is_repeat(0, 10, "a") && is_repeat(0, 11, "b"));
  EXPECT_FALSE(is_repeat(0, 11, "a coarse clock"));
}

TEST(Repeats, OfACounterAreKnownByATimeThatGoesBack) {
  timeline::Repeats repeats;
  const auto kept = [&](uint64_t id, std::initializer_list<uint64_t> times) {
    return std::ranges::count_if(times, [&](uint64_t time) {
      perfdata::Sample sample;
      sample.id = id;
      sample.time = time;
      return !repeats.is_counter_repeat({}, sample);
    });
  };
  EXPECT_EQ(kept(1, {10, 11, 11, 12}), 4);
  EXPECT_EQ(kept(2, {5}), 1);
  EXPECT_EQ(kept(1, {11, 11, 12}), 0);
  EXPECT_EQ(kept(1, {13, 13}), 2);
}

CounterSummary summarise(std::initializer_list<CounterPoint> points) {
  timeline::Recording recording;
  recording.series.emplace_back().pmu = "weave_test";
  Events events;
  events.points = points;
  return events.report(recording).counters.at(0);
}

TEST(Counters, LostReadingsLoseNothingAndGapsCountForNothing) {
  using enum CounterPoint::Kind;
  constexpr uint64_t kSecond = 1'000'000'000;
  const CounterSummary counter =
      summarise({{.time = 4 * kSecond, .kind = kGap},
                 {.value = 30, .increase = 10, .time = 4 * kSecond, .kind = kReading},
                 {.time = 1 * kSecond, .kind = kBaseline},
                 {.value = 30, .time = 9 * kSecond, .kind = kBaseline},
                 {.value = 80, .increase = 50, .time = 10 * kSecond, .kind = kReading}});
  EXPECT_EQ(counter.total, 80);
  EXPECT_EQ(counter.mean, 20);
  EXPECT_EQ(counter.max, 50);
  EXPECT_EQ(counter.gaps.at(0).end, 9 * kSecond);
}

TEST(Usage, EnergyFallsInKernelsAndRangesAndCoarseOnesAreMarked) {
  using enum CounterPoint::Kind;
  constexpr uint64_t kMs = 1'000'000;
  timeline::Recording recording;
  recording.series.push_back(
      {.pmu = "weave_uncore", .name = "package_energy", .instance = "socket0", .unit = "J"});
  Events events;
  // The socket draws 100 W for 50 ms, and then 300 W.
  for (uint64_t i = 1; i <= 11; ++i) {
    const long double joules = i <= 6 ? i - 1 : 3 * i - 13;
    events.points.push_back(
        {.value = joules, .time = 10 * i * kMs, .kind = i == 1 ? kBaseline : kReading});
  }
  events.add(kernel(1, 0, 72 * kMs, 73 * kMs));
  events.ranges.push_back({.pid = 1, .tid = 1, .start = 35 * kMs, .end = 85 * kMs, .name = "step"});
  const Report report = events.report(recording);
  const Usage& brief = report.gpu.kernels.at(0).usage.at(0);
  const Usage& step = report.ranges.at(0).usage.at(0);
  EXPECT_NEAR(brief.total, 0.3, 1e-9);
  EXPECT_NEAR(step.total, 2.5 + 7.5, 1e-9);
  EXPECT_TRUE(brief.too_coarse && !step.too_coarse);
  EXPECT_NEAR(report.metrics.at(0).value, 200, 1e-9);
}

TEST(Clock, FollowsDriftAndASuspendButNotALateReading) {
  constexpr uint64_t kSecond = 1'000'000'000;
  timeline::Clock clock;
  clock.add_pair(1 * kSecond, 51 * kSecond);
  clock.add_pair(2 * kSecond, 52 * kSecond - 5'000'000);
  clock.add_pair(3 * kSecond, 53 * kSecond);
  clock.add_pair(5 * kSecond, 55 * kSecond + 2000);
  clock.add_pair(6 * kSecond, 956 * kSecond);
  clock.settle(false);
  EXPECT_EQ(clock.to_boottime(2 * kSecond), 52 * kSecond);
  EXPECT_EQ(clock.to_boottime(4 * kSecond), 54 * kSecond + 1000);
  EXPECT_EQ(clock.to_boottime(7 * kSecond), 957 * kSecond);
}

// The counter is read every 10 ms. It rises at `rate` for `burst_ms`, once after each second of
// quiet, and the recording ends with the last burst.
Report report_of_bursts(const char* pmu, const char* unit, double rate, uint64_t burst_ms,
                        int bursts) {
  constexpr uint64_t kMs = 1'000'000;
  timeline::Recording recording;
  recording.series.push_back({.pmu = pmu, .name = "write_bytes", .unit = unit});
  recording.series[0].device = 1;
  Events events;
  CounterPoint point = {.time = kMs, .kind = CounterPoint::Kind::kBaseline};
  events.points.push_back(point);
  point.kind = CounterPoint::Kind::kReading;
  for (int burst = 0; burst < bursts; ++burst) {
    point.time += 1000 * kMs;
    for (uint64_t ms = 0; ms < burst_ms; ms += 10) {
      point.since = point.time;
      point.time += 10 * kMs;
      point.value += rate / 100;
      events.points.push_back(point);
    }
  }
  return events.report(recording);
}

TEST(Counters, ABurstOfAnyLengthHasItsOwnRateAsThePeak) {
  for (const uint64_t burst_ms : {10, 70, 100, 130}) {
    for (const int bursts : {1, 3}) {
      const Report report = report_of_bursts("weave_disk", "bytes", 107e6, burst_ms, bursts);
      EXPECT_NEAR(report.counters.at(0).max.value_or(0), 107e6, 1) << burst_ms << " ms";
    }
  }
}

TEST(Counters, OneTickOfTimeIsNoBusyCore) {
  const Report report = report_of_bursts("weave_system", "s", 1, 10, 3);
  EXPECT_NEAR(report.counters.at(0).max.value_or(0), 0.1, 1e-9);
}

TEST(Counters, RatesAreShownInTheUnitOfTheirTotal) {
  const auto text_of = [](const char* unit) {
    return report::to_text(report_of_bursts("weave_rdma", unit, 107e6, 70, 1), {.width = 120});
  };
  EXPECT_NE(text_of("bytes").find("7.49 MB  7 MB/s  107 MB/s"), std::string::npos);
  EXPECT_NE(text_of("packets").find("7 M packets/s  107 M packets/s"), std::string::npos);
}

TEST(Counters, ABaselineAloneIsNoZero) {
  const CounterSummary counter = summarise({{.time = 1, .kind = CounterPoint::Kind::kBaseline}});
  EXPECT_FALSE(counter.total || counter.mean || counter.max);
}

}  // namespace
}  // namespace weave::analysis
