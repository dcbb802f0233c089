// The tables of counters: the intervals between their readings, and the readings themselves.
#include <algorithm>
#include <string_view>

#include "analysis/counter_intervals.h"
#include "base/strings.h"
#include "tables/common_columns.h"
#include "tables/row_list.h"
#include "tables/schema.h"

namespace weave::tables {

using timeline::CounterPoint;
using timeline::Series;

struct CounterRows {
  struct Row {
    timeline::Interval time;
    double value;
    const Series* series;
  };

  explicit CounterRows(const Source& source) {
    for (uint32_t index = 0; index < source.trace.series.size(); ++index) {
      const Series& series = source.trace.series[index];
      if (!source.selection.has_series(series)) continue;
      analysis::for_each_counter_interval(source.trace, index, [&](const auto& interval) {
        if (source.selection.has_time(interval.end))
          rows.add({{interval.start, interval.end}, static_cast<double>(interval.amount), &series});
      });
    }
    rows.finish();
  }

  RowList<Row> rows;
};

namespace {

void add_series_columns(Table& table, const Series& (*series)(Source&, size_t row)) {
  table.text("name", "The counter's name",
             [series](Source& source, size_t row) { return Value(series(source, row).name); });
  table.text(
      "pmu", "Its source. A program's own counters have none",
      [series](Source& source, size_t row) { return unless_empty(series(source, row).pmu); });
  table.text(
      "instance", "What was counted, such as gpu0 or eth0",
      [series](Source& source, size_t row) { return unless_empty(series(source, row).instance); });
  table.integer("pid", "The process, if the instance is one", [series](Source& source, size_t row) {
    return series(source, row).of_process ? Value(series(source, row).device) : Value();
  });
  table.text("host", "The host's name", [series](Source& source, size_t row) {
    return unless_empty(series(source, row).host);
  });
  table.text("kind", "counter or gauge", [series](Source& source, size_t row) {
    return series(source, row).gauge ? "gauge" : "counter";
  });
  table.text("unit", "The unit of the value", [series](Source& source, size_t row) {
    return unless_empty(series(source, row).unit);
  });
  table.integer("simulated", "1 if the values are simulated, and otherwise 0",
                [series](Source& source, size_t row) { return series(source, row).simulated; });
  table.integer("per_dispatch", "1 if the times are those of one kernel, and otherwise 0",
                [series](Source& source, size_t row) { return series(source, row).per_dispatch; });
}

const CounterRows::Row& interval_at(Source& source, size_t row) {
  return source.get(source.counters).rows[row];
}

// A counter of dispatches names its GPU in the profiler's own way, so its kernel is looked up.
Value device_at(Source& source, size_t row) {
  const CounterRows::Row& interval = interval_at(source, row);
  const timeline::Trace& trace = source.trace;
  if (interval.series->per_dispatch) {
    const auto [first, end] = std::equal_range(trace.gpu_slices.begin(), trace.gpu_slices.end(),
                                               timeline::GpuSlice{.start = interval.time.start});
    const auto kernel = std::find_if(first, end, [&](const timeline::GpuSlice& slice) {
      return slice.end == interval.time.end;
    });
    return kernel != end ? Value(trace.devices[trace.device_of(*kernel)].id) : Value();
  }
  constexpr std::string_view kPrefix = "gpu";
  const std::string_view instance = interval.series->instance;
  if (!instance.starts_with(kPrefix)) return {};
  return to_number<uint32_t>(instance.substr(kPrefix.size()));
}

// A gauge's level, or a counter's increase since the previous reading.
Value reading_at(Source& source, size_t row) {
  const CounterPoint& point = source.trace.points[row];
  const Series& series = source.trace.series[point.series];
  if (point.kind == CounterPoint::Kind::kGap) return {};
  if (series.gauge) return static_cast<double>(point.value);
  if (point.kind == CounterPoint::Kind::kBaseline) return {};
  // The recorder's sources, which are those that have a device, give only running totals.
  if (!series.device) return static_cast<double>(point.increase);
  if (row == 0 || source.trace.points[row - 1].series != point.series) return {};
  return static_cast<double>(point.value - source.trace.points[row - 1].value);
}

}  // namespace

Table counters_table() {
  Table table("counters", "The time from one reading of a counter to the next",
              [](Source& source) { return source.get(source.counters).rows.size(); });
  add_series_columns(table, [](Source& source, size_t row) -> const Series& {
    return *interval_at(source, row).series;
  });
  table.integer("device", "The GPU's number, if one was counted", device_at);
  add_times(table, [](Source& source, size_t row) { return interval_at(source, row).time; });
  table.real("value", "A counter's increase in that time, or a gauge's level",
             [](Source& source, size_t row) { return interval_at(source, row).value; });
  return table;
}

Table readings_table() {
  Table table("readings", "A reading of a counter, or the start of a gap in its readings",
              [](Source& source) { return source.trace.points.size(); });
  add_series_columns(table, [](Source& source, size_t row) -> const Series& {
    return source.trace.series[source.trace.points[row].series];
  });
  table.integer("time_ns", "When it was read",
                [](Source& source, size_t row) { return source.trace.points[row].time; });
  table.integer("phase", "Of the readings at one time, those with a lower phase come first",
                [](Source& source, size_t row) {
                  return static_cast<uint32_t>(source.trace.points[row].kind);
                });
  table.real("value", "A gauge's level, or a counter's increase", reading_at);
  return table;
}

}  // namespace weave::tables
