// The tables that are made from the timeline's events: dispatches, spans and counters.
#include <cmath>
#include <utility>

#include "base/flat_map.h"
#include "import/import.h"
#include "symbols/demangle.h"
#include "tables/tables.h"
#include "timeline/recording.h"

namespace weave::tables {
namespace {

using timeline::CounterPoint;
using timeline::GpuEvent;

struct KernelCollector final : timeline::Sink {
  void gpu_event(const GpuEvent& event) override {
    if (event.kind == timeline::OperationKind::kKernel) kernels.push_back(event);
  }

  std::vector<GpuEvent> kernels;
};

struct PointCollector final : timeline::Sink {
  void counter_point(const CounterPoint& point) override { points.push_back(point); }

  std::vector<CounterPoint> points;
};

// A span needs nothing from the end of the file, so it goes straight into the table.
struct SpanColumns final : timeline::Sink {
  explicit SpanColumns(Table& output) : table(output) {}

  void api_call(const timeline::ApiCall& call) override {
    add("api",
        {.pid = call.emitter.pid,
         .tid = call.tid,
         .start = call.start,
         .end = call.end,
         .name = call.name},
        call.correlation);
  }
  void range(const timeline::Range& range) override { add("range", range, 0); }

  void add(const char* span_kind, const timeline::Range& span, uint64_t correlation_id) {
    kind.push_back(table.texts.id(span_kind));
    name.push_back(table.texts.id(span.name));
    pid.push_back(span.pid);
    tid.push_back(span.tid);
    start.push_back(static_cast<int64_t>(span.start));
    end.push_back(static_cast<int64_t>(span.end));
    correlation.push_back(correlation_id);
  }

  Table& table;
  Texts& kind = table.add<Texts>("kind");
  Texts& name = table.add<Texts>("name");
  Integers& pid = table.add<Integers>("pid");
  Integers& tid = table.add<Integers>("tid");
  Integers& start = table.add<Integers>("start_ns");
  Integers& end = table.add<Integers>("end_ns");
  Unsigneds& correlation = table.add<Unsigneds>("correlation_id");
};

// The indexes of the points by time, and by kind among those of one time.
std::vector<size_t> in_time_order(const std::vector<CounterPoint>& points) {
  Integers kinds, times;
  for (const CounterPoint& point : points) {
    kinds.push_back(static_cast<int64_t>(point.kind));
    times.push_back(static_cast<int64_t>(point.time));
  }
  std::vector<size_t> rows = all_rows(points.size());
  sort_rows(rows, kinds);
  sort_rows(rows, times);
  return rows;
}

// A gauge's level, or a counter's increase since `previous_value`. It is NaN if that is unknown.
long double value_of(const CounterPoint& point, const timeline::Series& series,
                     long double previous_value) {
  if (point.kind == CounterPoint::Kind::kGap) return NAN;
  if (series.gauge) return point.value;
  if (point.kind == CounterPoint::Kind::kBaseline) return NAN;
  // The recorder's sources, which are those that have a device, give only running totals.
  return series.device ? point.value - previous_value : point.increase;
}

}  // namespace

void read_dispatches(const std::string& path, Table& table) {
  KernelCollector collector;
  const timeline::Recording recording = importers::read_any(path, collector);

  auto& name = table.add<Texts>("name");
  auto& device = table.add<Texts>("device");
  auto& queue = table.add<Integers>("queue");
  auto& pid = table.add<Integers>("pid");
  auto& start = table.add<Integers>("start_ns");
  auto& end = table.add<Integers>("end_ns");
  auto& correlation = table.add<Unsigneds>("correlation_id");
  FlatMap<std::optional<uint32_t>> name_ids;  // Each name is demangled only once.
  for (const GpuEvent& kernel : collector.kernels) {
    std::optional<uint32_t>& name_id = name_ids[{kernel.emitter.key(), kernel.kernel_id}];
    if (!name_id)
      name_id = table.texts.id(
          symbols::demangle(recording.names.kernel(kernel.emitter, kernel.kernel_id).name));
    name.push_back(*name_id);
    device.push_back(table.texts.id(recording.names.device(kernel.emitter, kernel.agent).identity));
    queue.push_back(kernel.queue);
    pid.push_back(kernel.emitter.pid);
    start.push_back(static_cast<int64_t>(kernel.start));
    end.push_back(static_cast<int64_t>(kernel.end));
    correlation.push_back(kernel.correlation);
  }
  table.sort_by(start);
}

void read_spans(const std::string& path, Table& table) {
  SpanColumns spans(table);
  importers::read_any(path, spans);
  table.sort_by(spans.start);
}

void read_counters(const std::string& path, Table& table) {
  PointCollector collector;
  const timeline::Recording recording = importers::read_any(path, collector);

  auto& name = table.add<Texts>("name");
  auto& instance = table.add<Texts>("instance");
  auto& unit = table.add<Texts>("unit");
  auto& kind = table.add<Texts>("kind");
  auto& time = table.add<Integers>("time_ns");
  auto& value = table.add<Reals>("value");
  auto& simulated = table.add<Integers>("simulated");
  std::vector<long double> previous_values(recording.series.size(), NAN);
  for (const size_t index : in_time_order(collector.points)) {
    const CounterPoint& point = collector.points[index];
    const timeline::Series& series = recording.series[point.series];
    const long double previous_value = std::exchange(previous_values[point.series], point.value);
    name.push_back(table.texts.id(series.name));
    instance.push_back(table.texts.id(series.instance));
    unit.push_back(table.texts.id(series.unit));
    kind.push_back(table.texts.id(series.gauge ? "gauge" : "counter"));
    time.push_back(static_cast<int64_t>(point.time));
    value.push_back(static_cast<double>(value_of(point, series, previous_value)));
    simulated.push_back(series.simulated ? 1 : 0);
  }
}

}  // namespace weave::tables
