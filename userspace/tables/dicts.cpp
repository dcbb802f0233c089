#include "tables/dicts.h"

#include <cmath>

#include "tables/schema.h"

namespace weave::tables {
namespace {

// Copies some of a table's rows, one column at a time.
class Copier {
 public:
  Copier(Source& source, const Table& table, StoredColumns& stored)
      : source_(source), table_(table), stored_(stored) {
    table.for_each_row(source, [&](size_t row) { rows.push_back(row); });
  }

  // Appends the column's values to `values`, and returns those.
  template <class Values>
  Values& copy(const char* name, Values& values) {
    const Column& column = table_.column(name);
    for (const size_t row : rows) append(values, column.value(source_, row));
    return values;
  }
  // Does the same for a new column of the same name.
  template <class Values>
  Values& add(const char* name) {
    return copy(name, stored_.add<Values>(name));
  }

  std::vector<size_t> rows;

 private:
  void append(Texts& values, const Value& value) {
    values.push_back(stored_.texts.id(value.text()));
  }
  static void append(Integers& values, const Value& value) { values.push_back(value.integer()); }
  static void append(Unsigneds& values, const Value& value) {
    values.push_back(static_cast<uint64_t>(value.integer()));
  }
  static void append(Reals& values, const Value& value) {
    values.push_back(value.is_null() ? NAN : value.real());
  }

  Source& source_;
  const Table& table_;
  StoredColumns& stored_;
};

}  // namespace

void store_dispatches(Source& source, StoredColumns& stored) {
  const Table work = gpu_work_table();
  Copier kernels(source, work, stored);
  const Column& kind = work.column("kind");
  std::erase_if(kernels.rows,
                [&](size_t row) { return kind.value(source, row).text() != "kernel"; });
  kernels.add<Texts>("name");
  kernels.copy("identity", stored.add<Texts>("device"));
  kernels.add<Integers>("queue");
  kernels.add<Integers>("pid");
  const Integers& start = kernels.add<Integers>("start_ns");
  kernels.add<Integers>("end_ns");
  const Unsigneds& correlation = kernels.add<Unsigneds>("correlation_id");
  // Kernels that start together are listed in the order of their launches.
  stored.sort_by({correlation.begin(), correlation.end()});
  stored.sort_by(start);
}

void store_spans(Source& source, StoredColumns& stored) {
  Copier calls(source, table_named("calls"), stored), ranges(source, table_named("ranges"), stored);
  auto& kind = stored.add<Texts>("kind");
  kind.resize(calls.rows.size(), stored.texts.id("api"));
  kind.resize(calls.rows.size() + ranges.rows.size(), stored.texts.id("range"));
  ranges.copy("name", calls.add<Texts>("name"));
  ranges.copy("pid", calls.add<Integers>("pid"));
  ranges.copy("tid", calls.add<Integers>("tid"));
  const Integers& start = ranges.copy("start_ns", calls.add<Integers>("start_ns"));
  ranges.copy("end_ns", calls.add<Integers>("end_ns"));
  Unsigneds& correlation = calls.add<Unsigneds>("correlation_id");
  correlation.resize(kind.size());
  // Of the spans that start together, the ranges come first, and then the calls by their numbers.
  stored.sort_by({correlation.begin(), correlation.end()});
  stored.sort_by(start);
}

void store_counters(Source& source, StoredColumns& stored) {
  const Table table = readings_table();
  Copier readings(source, table, stored);
  for (const char* name : {"name", "instance", "unit", "kind"}) readings.add<Texts>(name);
  const Integers& time = readings.add<Integers>("time_ns");
  readings.add<Reals>("value");
  readings.add<Integers>("simulated");
  Integers phase;
  stored.sort_by(readings.copy("phase", phase));
  stored.sort_by(time);
}

}  // namespace weave::tables
