// The table of the job's steps.
#include "analysis/steps.h"
#include "tables/common_columns.h"
#include "tables/schema.h"

namespace weave::tables {

struct StepRows {
  explicit StepRows(const Source& source) : steps(source.analyses.steps()) {}

  analysis::Steps steps;
};

namespace {

const analysis::Steps& steps_of(Source& source) { return source.get(source.steps).steps; }

// Makes a column from what a slow step had more of. Other steps get NULL.
template <class ValueOf>
OfRow<Value> of_excess(ValueOf value_of) {
  return [value_of](Source& source, size_t row) {
    const auto excess = steps_of(source).excess.find(row);
    return excess != steps_of(source).excess.end() ? Value(value_of(excess->second)) : Value();
  };
}

}  // namespace

Table steps_table() {
  using analysis::Activity;
  Table table("steps", "A pass of the job's main loop. With several ranks, they are the first's",
              [](Source& source) { return steps_of(source).list.size(); });
  table.integer("step", "Its index, from 0", [](Source&, size_t row) { return row; });
  table.text("name", "The range, mark or kernel that begins each step",
             [](Source& source, size_t) { return Value(steps_of(source).name); });
  add_times(table, [](Source& source, size_t row) {
    const analysis::Step& step = steps_of(source).list[row];
    return timeline::Interval{step.start, step.start + step.ns};
  });
  table.integer("busy_ns", "The part of it in which the GPU ran anything",
                [](Source& source, size_t row) { return steps_of(source).list[row].busy_ns; });
  table.integer("warm_up", "1 for the slow steps at the start",
                [](Source& source, size_t row) { return row < steps_of(source).warm_up_count; });
  table.integer("outlier", "1 for any later step that is far slower than most",
                [](Source& source, size_t row) { return steps_of(source).is_outlier(row); });
  table.text("cause", "For a slow step, what it had more of: an idle cause, or gpu_work",
             of_excess(analysis::cause_key_of));
  table.text("function", "The function or kernel that had that time",
             of_excess([](const Activity& excess) { return Value(excess.place.function); }));
  table.integer("excess_ns", "How much more time that had than in a typical step",
                of_excess([](const Activity& excess) { return excess.ns; }));
  return table;
}

}  // namespace weave::tables
