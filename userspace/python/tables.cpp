// The tables of typed events.
#include "python/tables.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "symbols/demangle.h"
#include "timeline/recording.h"

namespace weave::python {
namespace {

// Each of these takes one kind of event.
struct Reading : timeline::Sink {
  timeline::Recording read(const std::string& path) { return timeline::read_any(path, *this); }
};

struct Kernels final : Reading {
  void operation(const timeline::Operation& operation) override {
    if (operation.kind == timeline::OperationKind::kKernel) all.push_back(operation);
  }
  std::vector<timeline::Operation> all;
};

struct Points final : Reading {
  void counter_point(const timeline::CounterPoint& point) override { all.push_back(point); }
  std::vector<timeline::CounterPoint> all;
};

struct Spans final : Reading {
  explicit Spans(Table& out) : table(out) {}

  void api_call(const timeline::ApiCall& call) override {
    add("api", {call.emitter.pid, call.tid, call.start, call.end, call.name}, call.correlation);
  }
  void range(const timeline::Range& range) override { add("range", range, 0); }

  void add(const char* what, const timeline::Range& span, uint64_t id) {
    kind.push_back(table.texts.id(what));
    name.push_back(table.texts.id(span.name));
    pid.push_back(span.pid);
    tid.push_back(span.tid);
    start.push_back(static_cast<int64_t>(span.start));
    end.push_back(static_cast<int64_t>(span.end));
    correlation.push_back(id);
  }

  Table& table;
  Texts& kind = table.add<Texts>("kind");
  Texts& name = table.add<Texts>("name");
  Integers& pid = table.add<Integers>("pid");
  Integers& tid = table.add<Integers>("tid");
  Integers& start = table.add<Integers>("start_ns");
  Integers& end = table.add<Integers>("end_ns");
  Addresses& correlation = table.add<Addresses>("correlation_id");
};

template <class Values, class Item, class Get>
void add_column(Table& table, const char* name, const std::vector<Item>& items, Get get) {
  auto& values = table.add<Values>(name);
  values.reserve(items.size());
  for (const Item& item : items)
    values.push_back(static_cast<typename Values::value_type>(std::invoke(get, item)));
}

}  // namespace

void Table::sort_by(const Integers& keys) {
  std::vector<size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t row) { return keys[row]; });
  for (Column& column : columns) {
    std::visit(
        [&](auto& values) {
          const auto before = values;
          for (size_t row = 0; row < order.size(); ++row) values[row] = before[order[row]];
        },
        column.values);
  }
}

void read_dispatches(const std::string& path, Table& table) {
  using timeline::Operation;
  Kernels kernels;
  const timeline::Recording recording = kernels.read(path);
  std::ranges::stable_sort(kernels.all, {}, &Operation::start);

  std::map<std::pair<timeline::Emitter, uint64_t>, uint32_t> names;
  add_column<Texts>(table, "name", kernels.all, [&](const Operation& k) {
    const auto [entry, is_new] = names.try_emplace({k.emitter, k.kernel_id});
    if (is_new)
      entry->second =
          table.texts.id(symbols::demangle(recording.names.kernel(k.emitter, k.kernel_id).name));
    return entry->second;
  });
  add_column<Texts>(table, "device", kernels.all, [&](const Operation& k) {
    return table.texts.id(recording.names.device(k.emitter, k.agent).identity);
  });
  add_column<Integers>(table, "queue", kernels.all, &Operation::queue);
  add_column<Integers>(table, "pid", kernels.all, [](const Operation& k) { return k.emitter.pid; });
  add_column<Integers>(table, "start_ns", kernels.all, &Operation::start);
  add_column<Integers>(table, "end_ns", kernels.all, &Operation::end);
  add_column<Addresses>(table, "correlation_id", kernels.all, &Operation::correlation);
}

void read_spans(const std::string& path, Table& table) {
  Spans spans(table);
  spans.read(path);
  table.sort_by(spans.start);
}

void read_counters(const std::string& path, Table& table) {
  using timeline::CounterPoint;
  using Kind = CounterPoint::Kind;
  Points points;
  const timeline::Recording recording = points.read(path);
  std::ranges::stable_sort(points.all, {},
                           [](const CounterPoint& p) { return std::pair(p.time, p.kind); });

  const auto add_text = [&](const char* name, auto get) {
    add_column<Texts>(table, name, points.all, [&](const CounterPoint& p) {
      return table.texts.id(std::invoke(get, recording.series[p.series]));
    });
  };
  add_text("name", &timeline::Series::name);
  add_text("instance", &timeline::Series::instance);
  add_text("unit", &timeline::Series::unit);
  add_text("kind",
           [](const timeline::Series& series) { return series.gauge ? "gauge" : "counter"; });
  add_column<Integers>(table, "time_ns", points.all, &CounterPoint::time);
  std::vector<std::optional<long double>> totals(recording.series.size());
  add_column<Reals>(table, "value", points.all, [&](const CounterPoint& p) -> long double {
    if (recording.series[p.series].gauge) return p.kind == Kind::kGap ? NAN : p.value;
    const auto before = std::exchange(totals[p.series], p.value);
    if (p.kind == Kind::kGap || p.kind == Kind::kBaseline) return NAN;
    // The recorder's readings are running totals alone.
    return recording.series[p.series].device ? p.value - before.value_or(NAN) : p.increase;
  });
  add_column<Integers>(table, "simulated", points.all,
                       [&](const CounterPoint& p) { return recording.series[p.series].simulated; });
}

}  // namespace weave::python
