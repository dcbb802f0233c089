// Writes one CSV table that has a row for every slice and for every interval of a counter.
#include "export/csv.h"

#include <fmt/core.h>

#include <functional>
#include <string>

#include "base/flat_map.h"
#include "base/progress.h"
#include "base/strings.h"
#include "base/text.h"
#include "export/files.h"
#include "tables/schema.h"
#include "tables/source.h"

namespace weave::exporters {
namespace {

using tables::Table;
using tables::Value;

constexpr std::string_view kHeader =
    "kind,name,start_ns,duration_ns,host,device,queue,pid,tid,where,value,unit\n";

// Appends one cell of a table's row to the line.
using Cell = std::function<void(size_t row, std::string& line)>;

// How one table's rows fill the cells. Those that do not apply to it stay empty.
struct Layout {
  Cell kind, name;
  Cell host = {}, device = {}, queue = {}, pid = {}, tid = {}, where = {}, value = {}, unit = {};
  std::function<bool(size_t row)> is_listed = {};
};

Cell fixed(const char* text) {
  return [text](size_t /*row*/, std::string& line) { line += text; };
}

class CsvExport {
 public:
  CsvExport(analysis::Analyses& analyses, NewFile& file) : source_(analyses), file_(file) {}

  uint64_t write() {
    file_.write(kHeader);
    add_gpu_work(tables::gpu_work_table());
    add_idle(tables::idle_slices_table());
    add_thread_slices("api", tables::table_named("calls"));
    add_thread_slices("range", tables::table_named("ranges"));
    add_thread_slices("mark", tables::table_named("marks"));
    add_counters(tables::table_named("counters"));
    return row_count_;
  }

 private:
  std::function<Value(size_t row)> reader(const Table& table, const char* name) {
    return [this, &column = table.column(name)](size_t row) { return column.value(source_, row); };
  }

  Cell cell(const Table& table, const char* name) {
    return [this, &column = table.column(name)](size_t row, std::string& line) {
      const Value value = column.value(source_, row);
      if (value.is<int64_t>()) line += std::to_string(value.integer());
      if (value.is<double>()) line += fmt::format("{:.15g}", value.real());
      if (!value.text().empty()) line += quoted(value.text());
    };
  }

  // Each name is quoted only once.
  const std::string& quoted(std::string_view text) {
    std::string& known = quoted_[{reinterpret_cast<uintptr_t>(text.data()), text.size()}];
    if (known.empty()) known = csv_cell(text);
    return known;
  }

  // Times count from the start of the recording, so that they fit a spreadsheet's 15 digits.
  void add(const Table& table, const Layout& layout) {
    const bool is_instant = &table == &tables::table_named("marks");
    const Cell start = [this, time = reader(table, is_instant ? "time_ns" : "start_ns")](
                           size_t row, std::string& line) {
      line +=
          std::to_string(static_cast<uint64_t>(time(row).integer()) - source_.trace.extent.start);
    };
    const Cell duration = is_instant ? fixed("0") : cell(table, "duration_ns");
    std::string line;
    table.for_each_row(source_, [&](size_t row) {
      if (layout.is_listed && !layout.is_listed(row)) return;
      line.clear();
      for (const Cell* cell :
           {&layout.kind, &layout.name, &start, &duration, &layout.host, &layout.device,
            &layout.queue, &layout.pid, &layout.tid, &layout.where, &layout.value, &layout.unit}) {
        if (*cell) (*cell)(row, line);
        line += ',';
      }
      line.back() = '\n';
      file_.write(line);
      ++row_count_;
    });
  }

  // The tables have NULL for a pid or tid of 0, which this format has always shown. Where the row
  // has no launch, a cell that depends on one stays empty.
  Cell task_cell(const Table& table, const char* name, bool needs_launch = false) {
    return [id = reader(table, name), launch = needs_launch ? reader(table, "call_id") : nullptr](
               size_t row, std::string& line) {
      if (!launch || !launch(row).is_null()) line += std::to_string(id(row).integer());
    };
  }

  void add_gpu_work(const Table& table) {
    add(table, {.kind = cell(table, "kind"),
                .name = cell(table, "name"),
                .host = cell(table, "host"),
                .device = cell(table, "device"),
                .queue = cell(table, "queue"),
                .pid = task_cell(table, "pid"),
                .tid = task_cell(table, "launch_tid", true),
                .where = cell(table, "function"),
                .value = cell(table, "own_bytes"),
                .unit = [bytes = reader(table, "own_bytes")](size_t row, std::string& line) {
                  if (!bytes(row).is_null()) line += "bytes";
                }});
  }

  // The pid and tid of an idle row are those of the launch that ended the gap.
  void add_idle(const Table& table) {
    add(table, {.kind = fixed("idle"),
                .name = cell(table, "cause"),
                .host = cell(table, "host"),
                .device = cell(table, "device"),
                .pid = task_cell(table, "pid", true),
                .tid = task_cell(table, "launch_tid", true),
                .where = cell(table, "where"),
                .is_listed = [part = reader(table, "part")](size_t row) {
                  return part(row).text() == "between";
                }});
  }

  void add_thread_slices(const char* kind, const Table& table) {
    add(table, {.kind = fixed(kind),
                .name = cell(table, "name"),
                .pid = task_cell(table, "pid"),
                .tid = task_cell(table, "tid")});
  }

  void add_counters(const Table& table) {
    const auto kind = [kind = reader(table, "kind")](size_t row, std::string& line) {
      line += kind(row).text() == "gauge" ? "level" : "increase";
    };
    const auto full_name = [pmu = reader(table, "pmu"), name = reader(table, "name"),
                            simulated = reader(table, "simulated")](size_t row, std::string& line) {
      line += csv_cell(fmt::format("{}{}{}{}", pmu(row).text(), pmu(row).is_null() ? "" : "/",
                                   name(row).text(),
                                   simulated(row).integer() != 0 ? " (simulated)" : ""));
    };
    add(table, {.kind = kind,
                .name = full_name,
                .host = cell(table, "host"),
                .device = cell(table, "instance"),
                .pid = cell(table, "pid"),
                .value = cell(table, "value"),
                .unit = cell(table, "unit")});
  }

  tables::Source source_;
  NewFile& file_;
  FlatMap<std::string> quoted_;  // By the address and the size of the text.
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
