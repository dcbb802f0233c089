#include "export/text.h"

#include "export/findings.h"
#include "export/page.h"

namespace weave::output {
namespace {

constexpr const char* kSimulated =
    "Counters are simulated: they come from 'serve --simulate', not from hardware.\n";

Columns duration_columns(const Columns& more) {
  Columns columns = {{"count"}, {"total"}, {"mean"}, {"p50"}, {"p99"}};
  columns.insert(columns.end(), more.begin(), more.end());
  return columns;
}

Row duration_row(const Distribution& d, const Row& more) {
  Row row = {format_count(d.count()), format_duration(d.total()), format_duration(d.mean()),
             format_duration(d.percentile(50)), format_duration(d.percentile(99))};
  row.insert(row.end(), more.begin(), more.end());
  return row;
}

void add_devices(Page& page, const analysis::Report& report) {
  page.table(
      "Devices",
      {{"GPU"}, {"kernels"}, {"span"}, {"busy"}, {""}, {"idle"}, {""}, {"name", Table::kName}},
      report.gpu.devices, [&](const analysis::Device& d) -> Row {
        return {std::to_string(d.id),
                format_count(d.dispatches),
                format_duration(d.span),
                format_duration(d.busy),
                format_share(d.busy, d.span),
                format_duration(d.span - d.busy),
                format_share(d.span - d.busy, d.span),
                report.one_host || d.host.empty() ? d.name : d.name + " of " + d.host};
      });
  for (const analysis::Device& device : report.gpu.devices) {
    if (device.collective == 0) continue;
    page.prose(fmt::format("Of the busy time of {}, {} ({}) had only collective kernels.",
                           printable(device_name(device, report.one_host)),
                           format_duration(device.collective),
                           format_share(device.collective, device.busy)));
  }
}

void add_work(Page& page, const analysis::GpuSummary& gpu) {
  page.ranking("Kernels (latency: median from launch call to start)",
               duration_columns({{"latency"}, {"GPU"}, {"name", Table::kName}}), gpu.kernels,
               [](const analysis::Kernel& k) {
                 const Distribution& latency = k.launch_latency;
                 return duration_row(
                     k.duration,
                     {latency.count() > 0 ? format_duration(latency.percentile(50)) : "-",
                      std::to_string(k.device), k.name});
               });
  page.table("Copies and fills", duration_columns({{"bytes"}, {"GPU"}, {"kind", Table::kText}}),
             gpu.copies, [](const analysis::Copies& c) {
               return duration_row(
                   c.duration, {c.bytes > 0 ? format_quantity(static_cast<double>(c.bytes)) : "-",
                                std::to_string(c.device), name_of(c.kind)});
             });
}

void add_spans(Page& page, const analysis::Report& report) {
  const auto row = [](const analysis::Spans& spans) {
    return duration_row(spans.duration, {spans.name});
  };
  page.ranking("API calls", duration_columns({{"name", Table::kName}}), report.apis, row);
  page.ranking("Ranges", duration_columns({{"name", Table::kName}}), report.ranges, row);
  page.ranking("Marks", {{"count"}, {"name", Table::kName}}, report.marks,
               [](const analysis::Spans& marks) -> Row {
                 return {format_count(marks.duration.count()), marks.name};
               });
}

Row counter_row(const analysis::Counter& counter) {
  const timeline::Series& series = counter.series;
  const auto quantity = [](const auto& value, const char* per) {
    return value ? format_quantity(static_cast<double>(*value)) + per : "-";
  };
  const char* per = series.gauge ? "" : "/s";
  std::string note = series.simulated ? "simulated" : "";
  if (const size_t gaps = counter.gaps.size()) {
    note += fmt::format("{}{} gap{}", note.empty() ? "" : ", ", gaps, gaps == 1 ? "" : "s");
  }
  return {series.name,
          series.instance,
          quantity(counter.total, ""),
          quantity(counter.mean, per),
          quantity(counter.max, per),
          series.unit,
          note};
}

void add_cpu(Page& page, const analysis::CpuProfile& profile) {
  page.ranking(fmt::format("Top functions: {}, {} samples", profile.event.name,
                           format_count(profile.event.samples)),
               {{"share"}, {"samples"}, {"file", Table::kText}, {"function", Table::kName}},
               profile.functions, [&](const analysis::Function& f) -> Row {
                 return {format_share(f.period, profile.event.period), format_count(f.samples),
                         elide(printable(f.file.substr(f.file.rfind('/') + 1)), 28),
                         f.name.empty() ? "[unknown]" : f.name};
               });
}

void add_losses(Page& page, const std::vector<perfdata::Loss>& losses) {
  if (losses.empty()) page.text += "\nNo loss was reported.\n";
  page.table("Lost", {{"count"}, {"stream", Table::kName}, {"cause", Table::kText}}, losses,
             [](const perfdata::Loss& loss) -> Row {
               return {format_count(loss.count), loss.stream, loss.cause};
             });
}

}  // namespace

std::string to_text(const analysis::Report& report, const TextOptions& options) {
  Page page(options);
  for (const std::string& sentence : findings(report)) page.prose(sentence, "");
  page.text +=
      (page.text.empty() ? "" : "\n") +
      printable(report.file + (report.host.empty() ? "" : ", recorded on " + report.host)) + "\n";
  if (report.simulated) page.text += kSimulated;
  add_devices(page, report);
  add_idle(page, report);
  add_work(page, report.gpu);
  add_spans(page, report);
  add_usage(page, report);
  add_host(page, report);
  std::vector<analysis::Counter> counters;
  std::ranges::remove_copy_if(report.counters, std::back_inserter(counters), is_left_to_host);
  page.table("Counters",
             {{"name", Table::kName},
              {"instance", Table::kText},
              {"total"},
              {"mean"},
              {"max"},
              {"unit", Table::kText},
              {"", Table::kText}},
             counters, counter_row);
  for (const analysis::CpuProfile& profile : report.cpu) add_cpu(page, profile);
  page.table("Not recorded", {{"source", Table::kText}, {"cause", Table::kProse}}, report.absent,
             [](const perfdata::Absence& absence) -> Row {
               return {absence.stream, absence.cause};
             });
  if (report.truncated_stacks > 0) {
    page.text += fmt::format(
        "\n{} of {} stacks lack their outer frames; record's --call-graph dwarf,BYTES copies "
        "more.\n",
        format_count(report.truncated_stacks), format_count(report.unwound_stacks));
  }
  add_losses(page, report.losses);
  return page.text;
}

std::string to_text(const analysis::Info& info, const TextOptions& options) {
  Page page(options);
  const auto line = [&](const char* label, const std::string& value) {
    if (!value.empty()) page.text += fmt::format("{:<10}{}\n", label, printable(value));
  };
  std::string command;
  for (const std::string& word : info.command_line) command += (command.empty() ? "" : " ") + word;
  line("Recording", fmt::format("{} ({})", info.file, info.form));
  line("Host", info.host);
  line("Kernel", info.kernel.empty() ? "" : info.kernel + " " + info.arch);
  line("perf", info.perf_version);
  line("Command", command);
  line("Duration", info.duration ? format_duration(*info.duration) : "");
  line("Samples", format_count(info.samples));
  line("Lost", format_count(info.lost));
  if (info.simulated) page.text += kSimulated;
  const auto row = [](const perfdata::EventCount& event) -> Row {
    return {format_count(event.samples), event.name};
  };
  page.table("Events", {{"samples"}, {"name", Table::kName}}, info.events, row);
  page.table("In the side file", {{"records"}, {"name", Table::kName}}, info.side_events, row);
  if (!info.losses.empty()) add_losses(page, info.losses);
  return page.text;
}

}  // namespace weave::output
