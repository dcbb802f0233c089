// The tables of CPU samples and of stacks.
#include "tables/common_columns.h"
#include "tables/schema.h"

namespace weave::tables {
namespace {

using symbols::Frame;
using timeline::CpuSample;
using timeline::StackId;

// The polls of Python's threads follow perf's samples.
const CpuSample& sample_at(const Source& source, size_t row) {
  const timeline::Trace& trace = source.trace;
  return row < trace.samples.size() ? trace.samples[row]
                                    : trace.python_samples[row - trace.samples.size()];
}

Value event_at(Source& source, size_t row) {
  if (row >= source.trace.samples.size()) return "python";
  const size_t event = sample_at(source, row).event;
  return event < source.trace.events.size() ? Value(source.trace.events[event].name) : Value();
}

// An input does not list the processes that only computed, but each event belongs to one input.
const timeline::Input* input_at(Source& source, size_t row) {
  const timeline::Trace& trace = source.trace;
  const CpuSample& sample = sample_at(source, row);
  if (row < trace.samples.size() && sample.event < trace.events.size())
    return &trace.inputs[trace.events[sample.event].input];
  return input_of(source, sample.pid);
}

// As in `perf report`, a sample belongs to the function that others were inlined into.
const Frame& sampled_frame(const Source& source, size_t row) {
  const symbols::Stacks& stacks = source.trace.stacks;
  StackId stack = sample_at(source, row).stack;
  while (stacks.top(stack).is_inlined()) stack = stacks.caller(stack);
  return stacks.top(stack);
}

const Frame& top_at(const Source& source, size_t row) {
  return source.trace.stacks.top(static_cast<StackId>(row));
}

}  // namespace

Table samples_table() {
  Table table(
      "samples", "A sample of what a CPU was running",
      [](Source& source) {
        return source.trace.samples.size() + source.trace.python_samples.size();
      },
      [](Source& source, size_t row) {
        const CpuSample& sample = sample_at(source, row);
        return source.selection.has_process(sample.pid) && source.selection.has_time(sample.time);
      });
  table.text("event", "perf's name for the event; or python, for a poll of a running Python thread",
             event_at);
  table.integer("pid", "The process", [](Source& source, size_t row) {
    return task_id(source, sample_at(source, row).pid);
  });
  table.integer("tid", "The thread", [](Source& source, size_t row) {
    return task_id(source, sample_at(source, row).tid);
  });
  table.integer("time_ns", "When it was taken",
                [](Source& source, size_t row) { return sample_at(source, row).time; });
  table.integer(
      "period", "How many events it stands for; ns for a clock and for python",
      [](Source& source, size_t row) { return unless_zero(sample_at(source, row).period); });
  table.text(
      "symbol", "The function that was running, whoever's it is",
      [](Source& source, size_t row) { return unless_empty(sampled_frame(source, row).function); });
  table.text("binary", "The binary or the Python file that has it", [](Source& source, size_t row) {
    return unless_empty(sampled_frame(source, row).file);
  });
  add_place(table, [](Source& source, size_t row) { return sample_at(source, row).stack; });
  add_origin(table, input_at);
  return table;
}

Table stacks_table() {
  Table table(
      "stacks", "A stack, which is its innermost frame and the stack of that frame's caller",
      [](Source& source) { return source.trace.stacks.size(); },
      [](Source& /*source*/, size_t row) { return row != timeline::kNoStack; });
  table.integer("stack_id", "Its number", [](Source& /*source*/, size_t row) { return row; });
  table.integer("caller_id", "The caller's stack_id", [](Source& source, size_t row) {
    return unless_zero(source.trace.stacks.caller(static_cast<StackId>(row)));
  });
  table.text("function", "The frame's function", [](Source& source, size_t row) {
    return label_of(source, source.trace.stacks.top_id(static_cast<StackId>(row)));
  });
  table.text("file", "Its source file, or else its binary", [](Source& source, size_t row) {
    return unless_empty(top_at(source, row).source_file());
  });
  table.integer("line", "The line in that file",
                [](Source& source, size_t row) { return unless_zero(top_at(source, row).line); });
  table.text("kind", "native, kernel, python, gc; or truncated, where outer frames are missing",
             [](Source& source, size_t row) {
               constexpr const char* kNames[] = {"native", "kernel", "python", "gc", "truncated"};
               return kNames[static_cast<size_t>(top_at(source, row).kind)];
             });
  return table;
}

}  // namespace weave::tables
