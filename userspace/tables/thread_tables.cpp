// The tables of what the threads did: API calls, ranges, operators, modules and marks.
#include <algorithm>
#include <span>

#include "tables/common_columns.h"
#include "tables/schema.h"

namespace weave::tables {
namespace {

using timeline::ThreadSlice;
using timeline::Trace;
using SliceList = std::span<const ThreadSlice> Trace::*;

// A table of the list's selected slices, with their names and threads.
Table table_of_slices(const char* name, const char* meaning, SliceList list) {
  Table table(
      name, meaning, [list](Source& source) { return (source.trace.*list).size(); },
      [list](Source& source, size_t row) {
        return source.selection.has((source.trace.*list)[row]);
      });
  table.text("name", "Its name", [list](Source& source, size_t row) {
    return Value(source.trace.names.text((source.trace.*list)[row].name));
  });
  table.integer("pid", "The process", [list](Source& source, size_t row) {
    return task_id(source, (source.trace.*list)[row].pid);
  });
  table.integer("tid", "The thread", [list](Source& source, size_t row) {
    return task_id(source, (source.trace.*list)[row].tid);
  });
  return table;
}

void add_origin_of(Table& table, SliceList list) {
  add_origin(table, [list](Source& source, size_t row) {
    return input_of(source, (source.trace.*list)[row].pid);
  });
}

Table table_of_spans(const char* name, const char* meaning, SliceList list) {
  Table table = table_of_slices(name, meaning, list);
  add_times(table, [list](Source& source, size_t row) {
    const ThreadSlice& slice = (source.trace.*list)[row];
    return timeline::Interval{slice.start, slice.end};
  });
  add_origin_of(table, list);
  return table;
}

}  // namespace

Table calls_table() {
  const auto call = [](Source& source, size_t row) { return &source.trace.calls[row]; };
  Table table = table_of_spans("calls", "A call into a GPU runtime", &Trace::calls);
  table.integer("call_id", "Its number, which is unique across all inputs",
                [call](Source& source, size_t row) { return call_id(source, call(source, row)); });
  table.integer(
      "correlation_id", "The runtime's number for it, within the process",
      [call](Source& source, size_t row) { return unless_zero(call(source, row)->correlation); });
  add_enclosing(table, call);
  add_place(table, [call](Source& source, size_t row) {
    return source.analyses.gaps.stack_of(call(source, row));
  });
  return table;
}

Table ranges_table() {
  Table table = table_of_spans("ranges", "A range that the program has named", &Trace::ranges);
  table.integer("bytes", "The size of the collective that it stands for",
                [](Source& source, size_t row) {
                  const ThreadSlice& range = source.trace.ranges[row];
                  const auto sizes = source.trace.range_bytes;
                  const auto [first, end] = std::equal_range(
                      sizes.begin(), sizes.end(), timeline::RangeBytes{range.pid, range.start});
                  return first != end ? Value(first->bytes) : Value();
                });
  return table;
}

Table operators_table() {
  return table_of_spans("operators", "A call of a framework's operator", &Trace::operators);
}

Table modules_table() {
  return table_of_spans("modules", "A call of one of a model's modules", &Trace::modules);
}

Table marks_table() {
  Table table = table_of_slices("marks", "An instant that the program has named", &Trace::marks);
  table.integer("time_ns", "When it was",
                [](Source& source, size_t row) { return source.trace.marks[row].start; });
  add_origin_of(table, &Trace::marks);
  return table;
}

}  // namespace weave::tables
