#include "analysis/report.h"

#include <future>

#include "analysis/analyses.h"
#include "analysis/counters.h"
#include "analysis/cpu.h"
#include "analysis/gpu.h"
#include "analysis/ranks.h"
#include "analysis/usage.h"

namespace weave::analysis {
namespace {

std::vector<Spans> by_name(const timeline::Trace& trace, std::span<const timeline::Span> all,
                           const Selection& selection) {
  FlatMap<Distribution> durations;
  for (const timeline::Span& span : all) {
    if (selection.has(span)) durations[{span.name, 0}].add(span.end - span.start);
  }
  std::vector<Spans> spans;
  for (const auto& [key, duration] : durations.entries())
    spans.push_back({trace.names.text(static_cast<uint32_t>(key.first)), duration});
  std::ranges::stable_sort(spans, std::greater(), [](const Spans& one) {
    return std::pair(one.duration.total(), one.duration.count());
  });
  return spans;
}

void warn_of_empty_streams(const timeline::Trace& trace, Warnings& warnings) {
  const auto recorded = [&](std::string_view suffix) {
    return std::ranges::any_of(trace.events,
                               [&](const auto& event) { return event.name.ends_with(suffix); });
  };
  const bool others = recorded(":gpu_dispatch");
  if ((recorded(":kernel_dispatch") || others) && trace.devices.empty() && trace.ranges.empty() &&
      trace.absent.empty()) {
    warnings.push_back(fmt::format(
        "no GPU work is in this recording. Start the program with 'perf weave run -- CMD'{}.",
        others ? "" : ", and for OpenCL add -e 'weave:*'"));
  }
}

void warn_of_python(const timeline::Trace& trace, const GpuSummary& gpu, Warnings& warnings) {
  std::string interpreter;
  for (const symbols::Frame& frame : trace.stacks.frames()) {
    if (frame.kind == symbols::Frame::Kind::kPython) return;
    const std::string name = frame.file.substr(frame.file.rfind('/') + 1);
    if (name.starts_with("python") || name.starts_with("libpython")) interpreter = name;
  }
  if (interpreter.empty() || gpu.devices.empty()) return;
  const std::string version = interpreter.substr(interpreter.find("python") + strlen("python"));
  const bool is_old =
      version.starts_with('2') || (version.starts_with("3.") && atoi(version.c_str() + 2) < 12);
  warnings.push_back(
      fmt::format("Python functions are not named: {}",
                  is_old ? interpreter + " has no perf support, which came with Python 3.12"
                         : "that needs Python 3.12 or later with PYTHONPERFSUPPORT=1, which 'perf "
                           "weave record' sets, "
                           "and its /tmp/perf-PID.map"));
}

}  // namespace

Report Analyses::report() {
  Report report;
  Words files;
  for (const timeline::Input& input : trace.inputs) files.push_back(input.file);
  report.file = join(files, ", ");
  const auto on_first = [&](const timeline::Input& input) {
    return input.host == trace.inputs[0].host;
  };
  report.one_host = std::ranges::all_of(trace.inputs, on_first);
  if (report.one_host) report.host = trace.inputs[0].host;
  report.simulated = trace.simulated;
  report.events.assign(trace.events.begin(), trace.events.end());
  report.losses = trace.losses;
  report.absent = trace.absent;
  report.pauses = trace.pauses;
  report.warnings = trace.warnings;
  report.unwound_stacks = trace.unwound_stacks;
  report.truncated_stacks = trace.truncated_stacks;

  // The two long passes share nothing that changes. Where no thread can be had, they take turns.
  auto causes = std::async(std::launch::async | std::launch::deferred, [this] { idle(); });
  report.gpu = summarise_gpus(trace, selection, report);
  report.apis = by_name(trace, trace.calls, selection);
  causes.get();
  std::vector<Device>& devices = report.gpu.devices;
  for (uint32_t i = 0; i < devices.size(); ++i) devices[i].idle = idle().causes_of(i, trace, code);
  std::erase_if(devices, [](const Device& device) { return !device.selected; });
  std::ranges::sort(devices, {},
                    [](const Device& device) { return std::tie(device.host, device.id); });
  report.ranks = compare_ranks(trace, selection, gaps.threads(), code);
  report.ranges = by_name(trace, trace.ranges, selection);
  report.marks = by_name(trace, trace.marks, selection);
  report.counters = summarise_counters(trace, selection, report.warnings);
  add_usage(trace, selection, report);
  report.cpu = profile_cpus(trace, selection);
  warn_of_empty_streams(trace, report.warnings);
  warn_of_python(trace, report.gpu, report.warnings);
  return report;
}

Report make_report(const ReportOptions& options) {
  const timeline::Trace trace(options.inputs);
  return Analyses(trace, options).report();
}

}  // namespace weave::analysis
