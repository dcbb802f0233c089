// The groups of columns that several tables have. Each function adds its columns to the table, and
// is told how to find what they describe from a row.
#pragma once

#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "tables/source.h"
#include "tables/table.h"

namespace weave::tables {

// start_ns, end_ns and duration_ns.
void add_times(Table& table, const OfRow<timeline::Interval>& time);
// input, host and rank. The input may be null. A host that is given is preferred to the input's.
void add_origin(Table& table, const OfRow<const timeline::Input*>& input,
                const OfRow<std::string_view>& host = nullptr);
// stack_id, and the function, file and line of the user's own frame on that stack.
void add_place(Table& table, const OfRow<timeline::StackId>& stack);
// The operator, module and range that were open when the call began. The call may be null.
void add_enclosing(Table& table, const OfRow<const timeline::ThreadSlice*>& call);
// call_id, and the launch_… columns that spare the most common join. The call may be null.
void add_launch(Table& table, const OfRow<const timeline::ThreadSlice*>& call);

// The input that has the process, or null if that is not known.
const timeline::Input* input_of(const Source& source, timeline::TaskId pid);
// The pid or tid as the task itself knows it. It is NULL for 0.
Value task_id(const Source& source, timeline::TaskId task);
// The call's row in `calls`. It is NULL for a null call.
Value call_id(const Source& source, const timeline::ThreadSlice* call);
// The frame's function as the report names it. It is NULL for analysis::kNoFrame.
Value label_of(Source& source, uint32_t frame);

// Which processes used which devices.
struct DeviceUsers {
  explicit DeviceUsers(const Source& source);

  // By the index into Trace::devices. It is null for a device that several inputs used.
  std::vector<const timeline::Input*> only_input;
  // A slice that the process ran on the device that it knows by this number.
  std::map<std::pair<timeline::Emitter, uint32_t>, const timeline::GpuSlice*> slice_by_agent;
};

}  // namespace weave::tables
