#include "analysis/analyses.h"

#include <fmt/core.h>

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/call_roles.h"
#include "analysis/counters.h"
#include "analysis/cpu.h"
#include "analysis/gpu.h"
#include "analysis/host_timeline.h"
#include "analysis/idle.h"
#include "analysis/idle_table.h"
#include "analysis/ranks.h"
#include "analysis/sort_rows.h"
#include "analysis/thread_slices.h"
#include "analysis/usage.h"
#include "base/background.h"
#include "base/strings.h"
#include "import/import.h"
#include "symbols/libraries.h"

namespace weave::analysis {
namespace {

// Starts a report with what the trace says about itself.
Report describe_inputs(const timeline::Trace& trace) {
  Report report;
  std::vector<std::string> files;
  for (const timeline::Input& input : trace.inputs) {
    files.push_back(input.file);
    if (input.host != trace.inputs[0].host) report.one_host = false;
  }
  report.file = join(files, ", ");
  if (report.one_host) report.host = trace.inputs[0].host;
  report.simulated = trace.simulated;
  for (const timeline::TraceEvent& event : trace.events)
    report.events.push_back({.name = event.name, .samples = event.samples, .period = event.period});
  // These are copied and then moved in, because copy assignment takes much longer to compile.
  report.losses = std::vector(trace.losses);
  report.absent = std::vector(trace.absent);
  report.pauses = std::vector(trace.pauses);
  report.warnings = std::vector(trace.warnings);
  report.unwound_stacks = trace.unwound_stacks;
  report.truncated_stacks = trace.truncated_stacks;
  report.repeated_records = trace.repeated_records;
  return report;
}

// Gives each selected device its idle causes, drops the other devices, and sorts the rest.
void finish_devices(const timeline::Trace& trace, const IdleTotals& idle, OwnCode& own_code,
                    std::vector<DeviceSummary>& devices) {
  std::vector<DeviceSummary> selected;
  for (uint32_t index = 0; index < devices.size(); ++index) {
    if (!devices[index].selected) continue;
    devices[index].idle = make_idle_table(trace, idle, index, IdlePart::kBetween, own_code);
    devices[index].lead = make_idle_table(trace, idle, index, IdlePart::kLead, own_code);
    devices[index].tail = make_idle_table(trace, idle, index, IdlePart::kTail, own_code);
    selected.push_back(std::move(devices[index]));
  }
  sort_rows(selected, [](const DeviceSummary& a, const DeviceSummary& b) {
    return a.host != b.host ? a.host < b.host : a.id < b.id;
  });
  devices.swap(selected);
}

WithoutGpu explain_without_gpu(const timeline::Trace& trace, const IdleTotals& idle,
                               OwnCode& own_code) {
  const auto name = trace.thread_names.find(trace.first_polled_process);
  return {.pid = trace.local_id(trace.first_polled_process),
          .name = name != trace.thread_names.end() ? name->second : "",
          .causes = make_idle_table(trace, idle, 0, IdlePart::kLead, own_code)};
}

void add_gpu_time(const std::vector<Owner>& owners, std::vector<Spans>& ranges) {
  std::map<std::string_view, uint64_t> by_name;
  for (const Owner& owner : owners) by_name[owner.name] = owner.gpu_ns;
  for (Spans& range : ranges) range.gpu_ns = by_name[range.name];
}

// The rates, ratios and watts that `stat` would show for the report's counters.
std::vector<catalog::Metric> metrics_of(const Report& report) {
  std::vector<catalog::Total> totals;
  for (const CounterSummary& counter : report.counters) {
    if (!counter.mean) continue;
    const timeline::Series& series = counter.series;
    totals.push_back(
        {.pmu = series.pmu,
         .name = series.name,
         .instance = report.one_host ? series.instance : series.host + " " + series.instance,
         .unit = series.unit,
         .gauge = series.gauge,
         .increase = static_cast<double>(counter.total.value_or(0)),
         .mean = *counter.mean,
         .seconds = static_cast<double>(counter.covered) / 1e9});
  }
  return catalog::derive_metrics(totals, {"l3", "memory", "xgmi", "upi", "c2c", "pcie", "power"});
}

void warn_of_bad_launches(Report& report) {
  if (report.gpu.uncorrelated > 0) {
    report.losses.push_back({.stream = "launch calls",
                             .cause = "not recorded, so their kernels are uncorrelated",
                             .count = report.gpu.uncorrelated});
  }
  if (report.gpu.before_launch > 0) {
    report.warnings.push_back(fmt::format(
        "{} kernels seem to start before their launch call, so the emitter's clocks disagree. They "
        "are left out of launch latencies.",
        report.gpu.before_launch));
  }
}

void warn_of_short_windows(Report& report) {
  for (const InputWindow& dump : report.ending.windows) {
    if (dump.window.limit_kib == 0) continue;
    report.warnings.push_back(fmt::format(
        "the window of {} was shortened from {:.3f} s to {:.3f} s, to stay within {} KiB of "
        "memory. record's --max-size raises that limit.",
        dump.file, static_cast<double>(dump.window.wanted_ns) / 1e9,
        static_cast<double>(dump.window.end - dump.window.start) / 1e9, dump.window.limit_kib));
  }
}

bool has_event(const timeline::Trace& trace, std::string_view suffix) {
  for (const timeline::TraceEvent& event : trace.events) {
    if (event.name.ends_with(suffix)) return true;
  }
  return false;
}

// If perf listened for GPU work and got none, the program probably ran without an adapter.
void warn_of_empty_streams(const timeline::Trace& trace, Warnings& warnings) {
  if (!trace.devices.empty() || !trace.ranges.empty() || !trace.absent.empty()) return;
  const bool has_our_stream = has_event(trace, ":gpu_dispatch");
  const bool has_amd_stream = has_event(trace, ":kernel_dispatch");
  if (!has_our_stream && !has_amd_stream) return;
  warnings.push_back(fmt::format(
      "no GPU work is in this recording. Start the program with 'perf weave run -- CMD'{}.",
      has_our_stream ? "" : ", and for OpenCL add -e 'weave:*'"));
}

// Warns if the stacks go through a Python interpreter, but none has a Python function.
void warn_of_unnamed_python(const timeline::Trace& trace, Warnings& warnings) {
  bool has_interpreter = false;
  for (const symbols::Frame& frame : trace.stacks.frames()) {
    if (frame.kind == symbols::Frame::Kind::kPython) return;
    has_interpreter = has_interpreter || symbols::is_python_binary(frame.file);
  }
  if (!has_interpreter) return;
  warnings.emplace_back(
      "Python functions are not named: that needs CPython 3.9 to 3.14, and 'perf weave record' "
      "with "
      "its default --call-graph");
}

}  // namespace

Analyses::Analyses(const timeline::Trace& trace, const ReportOptions& options)
    : trace(trace),
      selection(trace, options.filters),
      collective_kernels(trace, options.collectives),
      code(trace.stacks, options.libraries),
      gaps(trace, selection, code),
      step_glob_(options.step),
      what_if_(options.what_if),
      host_timeline_(std::make_unique<HostTimeline>(trace, gaps, code)) {}

Analyses::~Analyses() = default;

const IdleTotals& Analyses::idle() {
  if (idle_ == nullptr) idle_ = std::make_unique<IdleTotals>(sum_idle_time(trace, gaps, code));
  return *idle_;
}

const CallRoles* Analyses::make_roles() {
  roles_ = std::make_unique<CallRoles>(trace);
  return roles_.get();
}

const MatchedCollectives& Analyses::collectives() {
  if (collectives_ == nullptr)
    collectives_ =
        std::make_unique<MatchedCollectives>(match_collectives(trace, collective_kernels));
  return *collectives_;
}

Steps Analyses::steps() {
  const StepTimes times = find_steps(trace, selection, roles(), step_glob_);
  Steps steps = measure_steps(trace, times);
  explain_steps(*this, times, steps);
  return steps;
}

WithoutGpu Analyses::without_gpu() { return explain_without_gpu(trace, idle(), code); }

uint32_t Analyses::function_id(StackId stack, uint32_t range) {
  if (range != kNoName) return ~range;
  const auto [function, file, line] = code.place_of(stack).function_key();
  return function_keys_.id(fmt::format("{}\n{}\n{}", function, file, line));
}

uint32_t Analyses::where_id(const IdleSlice& slice) {
  return slice.range != kNoName ? ~slice.range : code.where(slice.stack);
}

std::string Analyses::where_name(const IdleSlice& slice) {
  if (slice.range != kNoName) return trace.names.text(slice.range);
  const uint32_t frame = code.where(slice.stack);
  return frame != kNoFrame ? trace.stacks.frames()[frame].label() : "";
}

Report Analyses::report() {
  Report report = describe_inputs(trace);

  // The passes that look at threads share their caches, and so take turns. The others only read
  // the trace, and run beside them.
  StepTimes step_times;
  Background finding_roles, summing, finding_steps;
  finding_roles.start([&] {
    roles();
    report.apis = sum_by_name(trace, trace.calls, selection);
  });
  idle();
  finding_roles.wait();
  summing.start([&] { report.gpu = summarise_gpus(trace, selection, collective_kernels); });
  finding_steps.start([&] {
    step_times = find_steps(trace, selection, roles(), step_glob_);
    report.steps = measure_steps(trace, step_times);
  });
  report.ranks = compare_ranks(*this);
  report.answers = find_answers(*this, report.ranks, what_if_);
  report.owners = sum_by_owner(*this);
  finding_steps.wait();
  explain_steps(*this, step_times, report.steps);

  summing.wait();
  report.world_size = world_size_of(*this);
  report.ending = explain_ending(*this);
  warn_of_short_windows(report);
  report.collectives = list_collectives(trace, selection, collectives());
  report.idle = make_idle_table(
      trace, idle(), code, [](const IdleTotal& total) { return total.part == IdlePart::kBetween; });
  finish_devices(trace, idle(), code, report.gpu.devices);
  if (trace.devices.empty()) report.without_gpu = without_gpu();
  warn_of_bad_launches(report);
  report.ranges = sum_by_name(trace, trace.ranges, selection, trace.range_bytes);
  if (roles().without_launch == 0 || roles().without_launch < trace.gpu_slices.size())
    add_gpu_time(report.owners.ranges, report.ranges);
  report.marks = sum_by_name(trace, trace.marks, selection);
  report.counters = summarise_counters(trace, selection, report.warnings);
  report.metrics = metrics_of(report);
  add_usage(trace, selection, report.gpu.kernels, report.ranges);
  report.cpu = profile_cpus(trace, selection);
  report.python_lines = profile_python(trace, selection);
  warn_of_empty_streams(trace, report.warnings);
  if (!report.gpu.devices.empty()) warn_of_unnamed_python(trace, report.warnings);
  return report;
}

Report::Report() = default;
Report::Report(Report&& other) noexcept = default;
Report& Report::operator=(Report&& other) noexcept = default;
Report::~Report() = default;

Report make_report(const ReportOptions& options, Background* freeing) {
  std::shared_ptr<const timeline::Trace> trace(
      new timeline::Trace(importers::open_trace(options.inputs)));
  Report report = Analyses(*trace, options).report();
  if (freeing != nullptr) freeing->start([last = std::move(trace)]() mutable { last.reset(); });
  return report;
}

}  // namespace weave::analysis
