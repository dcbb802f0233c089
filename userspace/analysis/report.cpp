#include "analysis/report.h"

#include <algorithm>

#include "analysis/counters.h"
#include "analysis/cpu.h"
#include "analysis/gpu.h"
#include "base/interner.h"

namespace weave::analysis {
namespace {

class SpansByName {
 public:
  void add(std::string_view name, uint64_t duration) {
    const uint32_t id = names_.id(name);
    if (id == spans_.size()) spans_.push_back({std::string(name), {}});
    spans_[id].duration.add(duration);
  }

  std::vector<Spans> finish() {
    std::ranges::stable_sort(spans_, std::greater(), [](const Spans& spans) {
      return std::pair(spans.duration.total(), spans.duration.count());
    });
    return std::move(spans_);
  }

 private:
  Interner names_;
  std::vector<Spans> spans_;
};

struct Analyses final : timeline::Sink {
  void operation(const timeline::Operation& operation) override { gpu.add(operation); }
  void api_call(const timeline::ApiCall& call) override {
    gpu.add(call);
    apis.add(call.name, call.end - call.start);
  }
  void range(const timeline::Range& range) override {
    ranges.add(range.name, range.end - range.start);
  }
  void mark(std::string_view name, uint64_t /*time*/) override { marks.add(name, 0); }
  void counter_point(const timeline::CounterPoint& point) override { counters.add(point); }
  void cpu_sample(const timeline::CpuSample& sample) override { cpu.add(sample); }
  void task_change(const perfdata::TaskChange& change) override { cpu.add(change); }

  GpuAnalysis gpu;
  SpansByName apis, ranges, marks;
  CounterAnalysis counters;
  CpuAnalysis cpu;
};

void warn_of_empty_streams(const Report& report, Warnings& warnings) {
  const auto recorded = [&](std::string_view suffix) {
    return std::ranges::any_of(report.events,
                               [&](const auto& event) { return event.name.ends_with(suffix); });
  };
  const bool amd = recorded(":kernel_dispatch");
  const bool others = recorded(":gpu_dispatch");
  if ((amd || others) && report.gpu.devices.empty() && report.ranges.empty() &&
      !recorded(":source_reading")) {
    warnings.push_back(fmt::format(
        "no GPU work is in this recording. Start the program with 'perf weave run -- CMD'{}.",
        others ? "" : ", and for OpenCL add -e 'weave:*'"));
  }
}

}  // namespace

Report make_report(const std::string& path) {
  Warnings first;
  perfdata::Reader reader(perfdata::locate_recording(path, first));
  Analyses analyses;
  timeline::Recording recording = timeline::read_recording(reader, analyses);

  Report report;
  report.file = reader.name();
  report.host = reader.meta().hostname;
  report.simulated = recording.simulated;
  report.gpu = analyses.gpu.finish(recording);
  report.apis = analyses.apis.finish();
  report.ranges = analyses.ranges.finish();
  report.marks = analyses.marks.finish();
  report.counters = analyses.counters.finish(recording);
  report.cpu = analyses.cpu.finish(reader.meta(), recording);
  report.events = std::move(recording.events);
  report.losses = std::move(recording.losses);
  report.warnings = std::move(recording.warnings);
  report.warnings.insert(report.warnings.begin(), first.begin(), first.end());
  report.absent = std::move(recording.absent);
  report.pauses = std::move(recording.pauses);
  warn_of_empty_streams(report, report.warnings);
  return report;
}

}  // namespace weave::analysis
