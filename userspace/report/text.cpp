#include "report/text.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "report/findings.h"
#include "report/numbers.h"
#include "report/places.h"
#include "report/text_page.h"

namespace weave::report {
namespace {

using analysis::DeviceSummary;

constexpr const char* kSimulatedNote =
    "Counters are simulated: they come from 'serve --simulate', not from hardware.\n";
constexpr size_t kMaxFileNameWidth = 28, kMaxFilesNamed = 3;

// Several tables start with the same columns, which describe a distribution of durations.
Columns duration_columns(const Columns& rest) {
  return concatenate({{"count"}, {"total"}, {"mean"}, {"p50"}, {"p99"}}, rest);
}

Row duration_row(const Distribution& durations, const Row& rest) {
  return concatenate({format_count(durations.count()), format_duration(durations.total()),
                      format_duration(durations.mean()), format_duration(durations.percentile(50)),
                      format_duration(durations.percentile(99))},
                     rest);
}

void add_heading(TextPage& page, const analysis::Report& report) {
  const std::vector<analysis::Rank>& ranks = report.ranks;
  const std::string files = ranks.size() > kMaxFilesNamed
                                ? fmt::format("{} files, from {} to {}", format_count(ranks.size()),
                                              ranks.front().file, ranks.back().file)
                                : report.file;
  page.text += printable(files + (report.host.empty() ? "" : ", recorded on " + report.host));
  page.text += "\n";
  add_windows(page, report.ending.windows);
  if (report.simulated) page.text += kSimulatedNote;
}

// Of many GPUs, the table has those that the findings would choose first, and the spread of all.
void add_devices(TextPage& page, const analysis::Report& report) {
  const std::vector<DeviceSummary>& all = report.gpu.devices;
  std::vector<const DeviceSummary*> devices = devices_by_interest(report);
  const bool shows_some = page.shown_of(all.size()) < all.size();
  if (!shows_some) std::ranges::sort(devices);
  const bool communicates = std::ranges::any_of(all, &DeviceSummary::communication);
  Columns columns = {{"GPU"}, {"kernels"}, {"span"}, {"busy"}, {""}, {"idle"}, {""}};
  if (communicates) columns = concatenate(columns, {{"collectives"}, {"exposed"}});
  page.ranking("Devices", concatenate(columns, {{"name", TextTable::kName}}), devices,
               [&](const DeviceSummary* device) {
                 const uint64_t idle = device->span - device->busy;
                 Row row = {std::to_string(device->id),
                            format_count(device->dispatches),
                            format_duration(device->span),
                            format_duration(device->busy),
                            format_share(device->busy, device->span),
                            format_duration(idle),
                            format_share(idle, device->span)};
                 if (communicates) {
                   row.push_back(format_duration(device->communication));
                   row.push_back(format_duration(device->communication - device->overlapped));
                 }
                 const bool names_host = !report.one_host && !device->host.empty();
                 row.push_back(names_host ? device->name + " of " + device->host : device->name);
                 return row;
               });
  if (!shows_some) return;
  Distribution idle;
  for (const DeviceSummary& device : all) idle.add(device.span - device.busy);
  page.paragraph(fmt::format("The {} GPUs were idle from {} to {}, and the median is {}.",
                             format_count(all.size()), format_duration(idle.percentile(0)),
                             format_duration(idle.max()), format_duration(idle.percentile(50))));
}

Row kernel_row(const analysis::GpuSummary& gpu, const analysis::KernelTotal& kernel) {
  const Distribution latency = gpu.merged(kernel, &analysis::Kernel::launch_latency);
  return duration_row(gpu.merged(kernel, &analysis::Kernel::duration),
                      {latency.count() > 0 ? format_duration(latency.percentile(50)) : "-",
                       format_count(kernel.rows.size()), kernel.name});
}

Row copies_row(const analysis::Copies& copies) {
  std::string kind = name_of(copies.kind);
  if (const uint64_t pageable = copies.pageable_bytes.value_or(0); pageable > 0)
    kind += fmt::format(" ({} pageable)", format_bytes(pageable));
  return duration_row(copies.duration,
                      {format_bytes(copies.bytes), std::to_string(copies.device), kind});
}

void add_gpu_slices(TextPage& page, const analysis::GpuSummary& gpu) {
  page.ranking("Kernels (latency: median from launch call to start)",
               duration_columns({{"latency"}, {"GPUs"}, {"name", TextTable::kName}}),
               gpu.kernel_totals,
               [&](const analysis::KernelTotal& kernel) { return kernel_row(gpu, kernel); });
  page.ranking("Copies and fills",
               duration_columns({{"bytes"}, {"GPU"}, {"kind", TextTable::kText}}), gpu.copies,
               copies_row);
}

Row spans_row(const analysis::Spans& spans) { return duration_row(spans.duration, {spans.name}); }

Row marks_row(const analysis::Spans& marks) {
  return {format_count(marks.duration.count()), marks.name};
}

void add_thread_slices(TextPage& page, const analysis::Report& report) {
  page.ranking("API calls", duration_columns({{"name", TextTable::kName}}), report.apis, spans_row);
  page.ranking("Marks", {{"count"}, {"name", TextTable::kName}}, report.marks, marks_row);
}

void add_cpu_profile(TextPage& page, const analysis::CpuProfile& profile) {
  page.ranking(fmt::format("Top functions: {}, {} samples", profile.event.name,
                           format_count(profile.event.samples)),
               {{"share"}, {"samples"}, {"file", TextTable::kText}, {"function", TextTable::kName}},
               profile.functions, [&](const analysis::Function& function) -> Row {
                 const std::string file_name = function.file.substr(function.file.rfind('/') + 1);
                 return {format_share(function.period, profile.event.period),
                         format_count(function.samples),
                         elide(printable(file_name), kMaxFileNameWidth),
                         function.name.empty() ? "[unknown]" : function.name};
               });
}

void add_python_lines(TextPage& page, const std::vector<analysis::PythonLine>& lines) {
  uint64_t samples = 0, ns = 0;
  for (const analysis::PythonLine& line : lines) {
    samples += line.samples;
    ns += line.ns;
  }
  page.ranking(fmt::format("Top lines of Python, {} samples", format_count(samples)),
               {{"share"}, {"samples"}, {"line", TextTable::kProse}}, lines,
               [&](const analysis::PythonLine& line) -> Row {
                 return {format_share(line.ns, ns), format_count(line.samples),
                         place_text(line, page.width() / 2)};
               });
}

void add_losses(TextPage& page, const std::vector<perfdata::Loss>& losses) {
  page.table("Lost", {{"count"}, {"stream", TextTable::kName}, {"cause", TextTable::kText}}, losses,
             [](const perfdata::Loss& loss) -> Row {
               return {format_count(loss.count), loss.stream, loss.cause};
             });
}

void add_missing_data(TextPage& page, const analysis::Report& report) {
  page.table("Not recorded", {{"source", TextTable::kText}, {"cause", TextTable::kProse}},
             report.absent, [](const perfdata::Absence& absence) -> Row {
               return {absence.stream, absence.cause};
             });
  if (report.truncated_stacks > 0) {
    page.text += fmt::format(
        "\n{} of {} stacks lack their outer frames; record's --tracing.stack-bytes copies "
        "more.\n",
        format_count(report.truncated_stacks), format_count(report.unwound_stacks));
  }
  if (report.losses.empty()) page.text += "\nNo loss was reported.\n";
  add_losses(page, report.losses);
}

Row event_row(const perfdata::EventCount& event) {
  return {format_count(event.samples), event.name};
}

void add_sections(TextPage& page, const analysis::Report& report) {
  add_heading(page, report);
  add_ending(page, report.ending);
  add_devices(page, report);
  add_steps(page, report.steps);
  add_critical_path(page, report.answers);
  add_idle(page, report);
  add_ranks(page, report);
  add_gpu_slices(page, report.gpu);
  add_owners(page, report);
  add_thread_slices(page, report);
  add_counters(page, report);
  add_python_lines(page, report.python_lines);
  for (const analysis::CpuProfile& profile : report.cpu) add_cpu_profile(page, profile);
  add_missing_data(page, report);
}

}  // namespace

std::string to_text(const analysis::Report& report, const TextOptions& options) {
  TextPage page(options);
  for (const std::string& sentence : findings(report)) page.paragraph(sentence, "");
  if (!page.text.empty()) page.text += "\n";
  add_sections(page, report);
  return page.text;
}

std::vector<Section> to_sections(const analysis::Report& report, const TextOptions& options) {
  TextPage page(options);
  page.keep_sections();
  add_sections(page, report);
  return page.take_sections();
}

std::string to_text(const analysis::Info& info, const TextOptions& options) {
  TextPage page(options);
  const auto add_line = [&](const char* label, const std::string& value) {
    if (!value.empty()) page.text += fmt::format("{:<10}{}\n", label, printable(value));
  };
  std::string command;
  for (const std::string& word : info.command_line) command += (command.empty() ? "" : " ") + word;
  add_line("Recording", fmt::format("{} ({})", info.file, info.form));
  add_line("Host", info.host);
  add_line("Kernel", info.kernel.empty() ? "" : info.kernel + " " + info.arch);
  add_line("perf", info.perf_version);
  add_line("Command", command);
  add_line("Duration", info.duration ? format_duration(*info.duration) : "");
  add_line("Samples", format_count(info.samples));
  add_line("Lost", format_count(info.lost));
  if (info.simulated) page.text += kSimulatedNote;
  page.table("Events", {{"samples"}, {"name", TextTable::kName}}, info.events, event_row);
  page.table("In the side file", {{"records"}, {"name", TextTable::kName}}, info.side_events,
             event_row);
  add_losses(page, info.losses);
  return page.text;
}

}  // namespace weave::report
