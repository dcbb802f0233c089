#include "export/csv.h"

#include "analysis/steps.h"
#include "base/progress.h"
#include "base/text.h"
#include "export/files.h"

namespace weave::output {

std::string csv_cell(std::string_view text) {
  std::string plain = printable(text);
  if (const std::string_view start = trim(plain).substr(0, 1); start.find_first_of("=+-@") == 0)
    plain.insert(0, "'");
  if (plain.find_first_of(",;\"") == std::string::npos) return plain;
  std::string quoted = "\"";
  for (const char c : plain) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

// Times count from the recording's start, so that they fit a spreadsheet's 15 digits.
uint64_t write_csv(analysis::Analyses& from, NewFile& to) {
  using timeline::shown_id;
  Progress::begin("writing CSV");
  const timeline::Trace& trace = from.trace;
  uint64_t rows = 0;
  const auto row = [&](std::string_view kind, std::string_view name, uint64_t start, uint64_t end,
                       std::string_view rest) {
    to.write(
        fmt::format("{},{},{},{},{}\n", kind, name, start - trace.extent.start, end - start, rest));
    ++rows;
  };
  Words names;
  for (uint32_t id = 0; id < trace.names.size(); ++id)
    names.push_back(csv_cell(trace.names.text(id)));
  const auto device = [&](uint32_t index) {
    return fmt::format("{},{}", csv_cell(trace.devices[index].host), trace.devices[index].id);
  };

  to.write("kind,name,start_ns,duration_ns,host,device,queue,pid,tid,where,value,unit\n");
  for (const timeline::Work& work : trace.works) {
    if (!from.selection.has(work)) continue;
    const timeline::Span* launch = trace.launch_of(work);
    const uint32_t frame = from.code.where(from.gaps.stack_of(launch));
    row(work.kind == timeline::OperationKind::kKernel ? "kernel" : "copy",
        names[trace.name_of(work)], work.start, work.end,
        fmt::format("{},{},{},{},{},{}", device(trace.device_of(work)), work.queue,
                    shown_id(work.pid),
                    launch != nullptr ? std::to_string(shown_id(launch->tid)) : "",
                    frame != 0 ? csv_cell(trace.stacks.frames()[frame].label()) : "",
                    work.bytes != 0 ? fmt::format("{},bytes", work.bytes) : ","));
  }
  from.gaps.for_each([&](const analysis::IdleGap& gap) {
    const std::string thread =
        gap.launch != nullptr
            ? fmt::format("{},{}", shown_id(gap.launch->pid), shown_id(gap.launch->tid))
            : ",";
    for (const analysis::Piece& piece : gap.pieces) {
      const uint32_t frame = from.code.where(piece.stack);
      row("idle", key_of(piece.cause), piece.start, piece.end,
          fmt::format("{},,{},{},,", device(gap.device), thread,
                      frame != 0 ? csv_cell(trace.stacks.frames()[frame].label()) : ""));
    }
  });
  for (const auto& [kind, spans] :
       {std::pair("api", trace.calls), {"range", trace.ranges}, {"mark", trace.marks}}) {
    for (const timeline::Span& span : spans) {
      if (from.selection.has(span))
        row(kind, names[span.name], span.start, span.end,
            fmt::format(",,,{},{},,,", shown_id(span.pid), shown_id(span.tid)));
    }
  }
  for (uint32_t id = 0; id < trace.series.size(); ++id) {
    const timeline::Series& series = trace.series[id];
    if (!from.selection.has_series(series)) continue;
    const std::string name =
        csv_cell(fmt::format("{}{}{}{}", series.pmu, series.pmu.empty() ? "" : "/", series.name,
                             series.simulated ? " (simulated)" : ""));
    const std::string place =
        fmt::format("{},{},,{},,", csv_cell(series.host), csv_cell(series.instance),
                    series.of_process ? std::to_string(series.device.value_or(0)) : "");
    analysis::for_each_step(trace, id, [&](const analysis::Step& step) {
      if (from.selection.has_time(step.end))
        row(series.gauge ? "level" : "increase", name, step.start, step.end,
            fmt::format("{},{:.15g},{}", place, static_cast<double>(step.amount),
                        csv_cell(series.unit)));
    });
  }
  return rows;
}

}  // namespace weave::output
