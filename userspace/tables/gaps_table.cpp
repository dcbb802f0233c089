// The table of idle time. A gap has a row for each stretch with one cause and one stack.
#include "base/progress.h"
#include "tables/common_columns.h"
#include "tables/row_list.h"
#include "tables/schema.h"

namespace weave::tables {

using analysis::Cause;
using analysis::IdleSlice;
using analysis::kNoName;
using timeline::kNoStack;

struct GapRows {
  struct Row {
    IdleSlice slice;
    uint64_t gap_id;
    const timeline::ThreadSlice* launch;
    timeline::StackId launch_stack;
    uint32_t device;
    analysis::IdlePart part;
  };

  explicit GapRows(const Source& source) {
    Progress::begin("finding idle causes");
    uint64_t gap_id = 0;
    const auto add = [&](const analysis::IdleGap& gap) {
      for (const IdleSlice& slice : gap.slices)
        rows.add({slice, gap_id, gap.launch, gap.launch_stack, gap.device, gap.part});
      ++gap_id;
    };
    source.analyses.gaps.for_each(add);
    source.analyses.gaps.for_each_edge(add);
    rows.finish();
  }

  RowList<Row> rows;
};

namespace {

const GapRows::Row& gap_at(Source& source, size_t row) { return source.get(source.gaps).rows[row]; }
const IdleSlice& slice_at(Source& source, size_t row) { return gap_at(source, row).slice; }

// It is null in a recording without any GPU work, which is all one gap.
const timeline::TraceDevice* device_at(Source& source, size_t row) {
  const auto& devices = source.trace.devices;
  return devices.empty() ? nullptr : &devices[gap_at(source, row).device];
}

const timeline::Input* input_at(Source& source, size_t row) {
  const GapRows::Row& gap = gap_at(source, row);
  if (gap.launch != nullptr) return input_of(source, gap.launch->pid);
  if (source.trace.devices.empty()) return input_of(source, source.trace.first_polled_process);
  return source.get(source.device_users).only_input[gap.device];
}

Value name_or_null(const Source& source, uint32_t name) {
  return name != kNoName ? Value(source.trace.names.text(name)) : Value();
}

// As in the report, a range takes the place of a frame, and a run that was too short to get a
// sample goes by the stack of the launch that followed it.
uint32_t frame_at(Source& source, size_t row) {
  const GapRows::Row& gap = gap_at(source, row);
  const IdleSlice& slice = gap.slice;
  if (slice.range != kNoName) return analysis::kNoFrame;
  const bool is_unsampled = slice.stack == kNoStack && (slice.cause == Cause::kHostCompute ||
                                                        slice.cause == Cause::kCpuStarved);
  return source.analyses.code.where(is_unsampled ? gap.launch_stack : slice.stack);
}

Value function_at(Source& source, size_t row) {
  const IdleSlice& slice = slice_at(source, row);
  const uint32_t frame = frame_at(source, row);
  if (frame != analysis::kNoFrame) return label_of(source, frame);
  return name_or_null(source, slice.range != kNoName ? slice.range : slice.call);
}

}  // namespace

Table gaps_table() {
  Table table("gaps", "A stretch of a GPU's idle time that has one cause and one stack",
              [](Source& source) { return source.get(source.gaps).rows.size(); });
  table.integer("device", "The GPU's number on its host", [](Source& source, size_t row) {
    const timeline::TraceDevice* device = device_at(source, row);
    return device != nullptr ? Value(device->id) : Value();
  });
  add_times(table, [](Source& source, size_t row) {
    return timeline::Interval{slice_at(source, row).start, slice_at(source, row).end};
  });
  table.text("cause", "The idle cause, as the report names it",
             [](Source& source, size_t row) { return key_of(slice_at(source, row).cause); });
  table.text("function", "Your own function; or else the range, or else the API call", function_at);
  table.text(
      "file", "That function's source file, or else its binary", [](Source& source, size_t row) {
        return unless_empty(source.trace.stacks.frames()[frame_at(source, row)].source_file());
      });
  table.integer("line", "The line in that file", [](Source& source, size_t row) {
    return unless_zero(source.trace.stacks.frames()[frame_at(source, row)].line);
  });
  table.text("part", "between; or lead or tail, before the GPU's first work or after its last",
             [](Source& source, size_t row) {
               constexpr const char* kNames[] = {"between", "lead", "tail"};
               return kNames[static_cast<size_t>(gap_at(source, row).part)];
             });
  table.integer("gap_id", "The rows of one gap share this",
                [](Source& source, size_t row) { return gap_at(source, row).gap_id; });
  table.integer(
      "stack_id", "The stack that was seen during this time, in stacks",
      [](Source& source, size_t row) { return unless_zero(slice_at(source, row).stack); });
  table.text("api", "The API call that the thread was in", [](Source& source, size_t row) {
    return name_or_null(source, slice_at(source, row).call);
  });
  table.integer("tid", "The thread that the GPU waited for", [](Source& source, size_t row) {
    return task_id(source, slice_at(source, row).tid);
  });
  table.integer(
      "waker_tid", "The thread that ended that thread's wait",
      [](Source& source, size_t row) { return task_id(source, slice_at(source, row).waker_tid); });
  table.integer("pid", "The process whose launch ended the gap", [](Source& source, size_t row) {
    const timeline::ThreadSlice* launch = gap_at(source, row).launch;
    return launch != nullptr ? task_id(source, launch->pid) : Value();
  });
  add_launch(table, [](Source& source, size_t row) { return gap_at(source, row).launch; });
  add_origin(table, input_at, [](Source& source, size_t row) -> std::string_view {
    if (const timeline::TraceDevice* device = device_at(source, row)) return device->host;
    const timeline::Input* input = input_at(source, row);
    return input != nullptr ? input->host : std::string_view();
  });
  return table;
}

Table idle_slices_table() {
  Table table = gaps_table();
  table.text("where", "The range, or else your own function on the slice's own stack",
             [](Source& source, size_t row) {
               const IdleSlice& slice = slice_at(source, row);
               if (slice.range != kNoName) return name_or_null(source, slice.range);
               return label_of(source, source.analyses.code.where(slice.stack));
             });
  return table;
}

}  // namespace weave::tables
