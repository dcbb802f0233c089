// Writes one CSV table that has a row for every slice and for every interval of a counter.
#include "export/csv.h"

#include <fmt/core.h>

#include <span>
#include <vector>

#include "analysis/counter_intervals.h"
#include "base/progress.h"
#include "base/strings.h"
#include "base/text.h"
#include "export/files.h"

namespace weave::exporters {
namespace {

using timeline::ThreadSlice;

constexpr std::string_view kHeader =
    "kind,name,start_ns,duration_ns,host,device,queue,pid,tid,where,value,unit\n";

// The cells of one row, each already quoted. Those that do not apply to its kind stay empty.
struct CsvRow {
  std::string_view kind, name;
  timeline::Interval time;
  std::string_view host = {}, device = {}, queue = {}, pid = {}, tid = {}, where = {}, value = {},
                   unit = {};
};

class CsvExport {
 public:
  CsvExport(analysis::Analyses& analyses, NewFile& file)
      : analyses_(analyses), trace_(analyses.trace), selection_(analyses.selection), file_(file) {
    for (uint32_t id = 0; id < trace_.names.size(); ++id)
      names_.push_back(csv_cell(trace_.names.text(id)));
    for (const timeline::TraceDevice& device : trace_.devices) {
      device_hosts_.push_back(csv_cell(device.host));
      device_ids_.push_back(std::to_string(device.id));
    }
  }

  uint64_t write() {
    file_.write(kHeader);
    add_gpu_slices();
    add_idle();
    add_thread_slices("api", trace_.calls);
    add_thread_slices("range", trace_.ranges);
    add_thread_slices("mark", trace_.marks);
    for (uint32_t id = 0; id < trace_.series.size(); ++id) {
      if (selection_.has_series(trace_.series[id])) add_counter(id);
    }
    return row_count_;
  }

 private:
  // Times count from the start of the recording, so that they fit a spreadsheet's 15 digits.
  void add(const CsvRow& row) {
    file_.write(fmt::format("{},{},{},{},{},{},{},{},{},{},{},{}\n", row.kind, row.name,
                            row.time.start - trace_.extent.start, row.time.end - row.time.start,
                            row.host, row.device, row.queue, row.pid, row.tid, row.where, row.value,
                            row.unit));
    ++row_count_;
  }

  std::string task_cell(uint32_t id) const { return std::to_string(trace_.local_id(id)); }

  // Returns the user's own function in the stack, if it has one.
  std::string where_cell(symbols::StackId stack) {
    const uint32_t frame = analyses_.code.where(stack);
    return frame != 0 ? csv_cell(trace_.stacks.frames()[frame].label()) : "";
  }

  void add_gpu_slices() {
    for (const timeline::GpuSlice& slice : trace_.gpu_slices) {
      if (!selection_.has(slice)) continue;
      const ThreadSlice* launch = trace_.launch_of(slice);
      const uint32_t device = trace_.device_of(slice);
      add({.kind = slice.kind == timeline::OperationKind::kKernel ? "kernel" : "copy",
           .name = names_[trace_.name_of(slice)],
           .time = {slice.start, slice.end},
           .host = device_hosts_[device],
           .device = device_ids_[device],
           .queue = std::to_string(slice.queue),
           .pid = task_cell(slice.pid),
           .tid = launch != nullptr ? task_cell(launch->tid) : "",
           .where = where_cell(analyses_.gaps.stack_of(launch)),
           .value = slice.bytes != 0 ? std::to_string(slice.bytes) : "",
           .unit = slice.bytes != 0 ? "bytes" : ""});
    }
  }

  // The pid and tid of an idle row are those of the launch that ended the gap.
  void add_idle() {
    analyses_.gaps.for_each([&](const analysis::IdleGap& gap) {
      const std::string pid = gap.launch != nullptr ? task_cell(gap.launch->pid) : "";
      const std::string tid = gap.launch != nullptr ? task_cell(gap.launch->tid) : "";
      for (const analysis::IdleSlice& slice : gap.slices) {
        add({.kind = "idle",
             .name = key_of(slice.cause),
             .time = {slice.start, slice.end},
             .host = device_hosts_[gap.device],
             .device = device_ids_[gap.device],
             .pid = pid,
             .tid = tid,
             .where = csv_cell(analyses_.where_name(slice))});
      }
    });
  }

  void add_thread_slices(std::string_view kind, std::span<const ThreadSlice> slices) {
    for (const ThreadSlice& slice : slices) {
      if (!selection_.has(slice)) continue;
      add({.kind = kind,
           .name = names_[slice.name],
           .time = {slice.start, slice.end},
           .pid = task_cell(slice.pid),
           .tid = task_cell(slice.tid)});
    }
  }

  void add_counter(uint32_t id) {
    const timeline::Series& series = trace_.series[id];
    const std::string name =
        csv_cell(fmt::format("{}{}{}{}", series.pmu, series.pmu.empty() ? "" : "/", series.name,
                             series.simulated ? " (simulated)" : ""));
    const std::string host = csv_cell(series.host);
    const std::string instance = csv_cell(series.instance);
    const std::string pid = series.of_process ? std::to_string(series.device.value_or(0)) : "";
    const std::string unit = csv_cell(series.unit);
    analysis::for_each_counter_interval(trace_, id, [&](const analysis::CounterInterval& interval) {
      if (!selection_.has_time(interval.end)) return;
      add({.kind = series.gauge ? "level" : "increase",
           .name = name,
           .time = {interval.start, interval.end},
           .host = host,
           .device = instance,
           .pid = pid,
           .value = fmt::format("{:.15g}", static_cast<double>(interval.amount)),
           .unit = unit});
    });
  }

  analysis::Analyses& analyses_;
  const timeline::Trace& trace_;
  const analysis::Selection& selection_;
  NewFile& file_;
  // These cells are quoted once, and are indexed like the trace's names and devices.
  std::vector<std::string> names_, device_hosts_, device_ids_;
  uint64_t row_count_ = 0;
};

}  // namespace

std::string csv_cell(std::string_view text) {
  std::string cell = printable(text);
  const bool looks_like_formula = trim(cell).find_first_of("=+-@") == 0;
  if (looks_like_formula) cell.insert(cell.begin(), '\'');
  // Spreadsheets in many locales split at a semicolon too.
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

uint64_t write_csv(analysis::Analyses& analyses, NewFile& file) {
  Progress::begin("writing CSV");
  return CsvExport(analyses, file).write();
}

}  // namespace weave::exporters
