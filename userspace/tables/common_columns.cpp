#include "tables/common_columns.h"

#include <string>

#include "analysis/range_names.h"

namespace weave::tables {

using timeline::Input;
using timeline::ThreadSlice;

struct EnclosingSlices {
  explicit EnclosingSlices(const Source& source)
      : operators(source.trace.operators),
        modules(source.trace.modules),
        ranges(source.trace.ranges) {}

  analysis::RangeNames operators, modules, ranges;
};

struct FrameLabels {
  explicit FrameLabels(const Source& source) : by_frame(source.trace.stacks.frames().size()) {}

  std::vector<std::string> by_frame;  // Each is empty until it is first asked for.
};

DeviceUsers::DeviceUsers(const Source& source) : only_input(source.trace.devices.size()) {
  const timeline::Trace& trace = source.trace;
  std::vector<bool> has_seen_slot(trace.slot_devices.size()), has_user(trace.devices.size());
  for (const timeline::GpuSlice& slice : trace.gpu_slices) {
    if (has_seen_slot[slice.device_slot]) continue;
    has_seen_slot[slice.device_slot] = true;
    slice_by_agent[{{slice.pid, slice.family}, trace.slot_agents[slice.device_slot]}] = &slice;

    const uint32_t device = trace.device_of(slice);
    const Input* input = input_of(source, slice.pid);
    only_input[device] = !has_user[device] || only_input[device] == input ? input : nullptr;
    has_user[device] = true;
  }
}

// An input lists only the processes that used a GPU or a range.
const Input* input_of(const Source& source, timeline::TaskId pid) {
  return source.trace.inputs.size() == 1 ? source.trace.inputs.data() : source.trace.input_of(pid);
}

Value task_id(const Source& source, timeline::TaskId task) {
  return unless_zero(source.trace.local_id(task));
}

Value call_id(const Source& source, const ThreadSlice* call) {
  return call != nullptr ? Value(call - source.trace.calls.data()) : Value();
}

Value label_of(Source& source, uint32_t frame) {
  if (frame == analysis::kNoFrame) return {};
  std::string& label = source.get(source.labels).by_frame[frame];
  if (label.empty()) label = source.trace.stacks.frames()[frame].label();
  return unless_empty(label);
}

void add_times(Table& table, const OfRow<timeline::Interval>& time) {
  table.integer("start_ns", "When it began",
                [time](Source& source, size_t row) { return time(source, row).start; });
  table.integer("end_ns", "When it ended",
                [time](Source& source, size_t row) { return time(source, row).end; });
  table.integer("duration_ns", "end_ns - start_ns", [time](Source& source, size_t row) {
    const auto [start, end] = time(source, row);
    return end - start;
  });
}

void add_origin(Table& table, const OfRow<const Input*>& input,
                const OfRow<std::string_view>& host) {
  table.integer("input", "The number of the input that it comes from, counted from 0",
                [input](Source& source, size_t row) {
                  const Input* found = input(source, row);
                  return found != nullptr ? Value(found - source.trace.inputs.data()) : Value();
                });
  table.text("host", "The host's name", [input, host](Source& source, size_t row) {
    if (host) return unless_empty(host(source, row));
    const Input* found = input(source, row);
    return found != nullptr ? unless_empty(found->host) : Value();
  });
  table.integer("rank", "The input's rank in a distributed job",
                [input](Source& source, size_t row) {
                  const Input* found = input(source, row);
                  return found != nullptr ? Value(found->rank) : Value();
                });
}

void add_place(Table& table, const OfRow<timeline::StackId>& stack) {
  const auto frame = [stack](Source& source, size_t row) {
    return source.analyses.code.where(stack(source, row));
  };
  table.integer("stack_id", "Its stack, in stacks",
                [stack](Source& source, size_t row) { return unless_zero(stack(source, row)); });
  table.text("function", "Your own innermost function on that stack",
             [frame](Source& source, size_t row) { return label_of(source, frame(source, row)); });
  table.text("file", "That function's source file, or else its binary",
             [frame](Source& source, size_t row) {
               return unless_empty(source.trace.stacks.frames()[frame(source, row)].source_file());
             });
  table.integer("line", "The line in that file", [frame](Source& source, size_t row) {
    return unless_zero(source.trace.stacks.frames()[frame(source, row)].line);
  });
}

void add_enclosing(Table& table, const OfRow<const ThreadSlice*>& call) {
  const auto innermost = [&](analysis::RangeNames EnclosingSlices::*kind) {
    return [call, kind](Source& source, size_t row) {
      const ThreadSlice* found = call(source, row);
      if (found == nullptr) return Value();
      const uint32_t name = (source.get(source.enclosing).*kind).at(found->tid, found->start);
      return name != analysis::kNoName ? Value(source.trace.names.text(name)) : Value();
    };
  };
  table.text("operator", "The innermost operator that the calling thread was in",
             innermost(&EnclosingSlices::operators));
  table.text("module", "The innermost module that it was in", innermost(&EnclosingSlices::modules));
  table.text("range", "The innermost range that it was in", innermost(&EnclosingSlices::ranges));
}

void add_launch(Table& table, const OfRow<const ThreadSlice*>& call) {
  const auto of_call = [&](Value (*get)(const Source&, const ThreadSlice&)) {
    return [call, get](Source& source, size_t row) {
      const ThreadSlice* found = call(source, row);
      return found != nullptr ? get(source, *found) : Value();
    };
  };
  table.integer("call_id", "The launching call, in calls",
                [call](Source& source, size_t row) { return call_id(source, call(source, row)); });
  table.text("launch_name", "That call's name",
             of_call([](const Source& source, const ThreadSlice& launch) {
               return Value(source.trace.names.text(launch.name));
             }));
  table.integer("launch_tid", "The thread that made it",
                of_call([](const Source& source, const ThreadSlice& launch) {
                  return task_id(source, launch.tid);
                }));
  table.integer("launch_ns", "When it began",
                of_call([](const Source& /*source*/, const ThreadSlice& launch) {
                  return Value(launch.start);
                }));
}

}  // namespace weave::tables
