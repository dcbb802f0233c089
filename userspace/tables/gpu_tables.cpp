// The tables of what the GPUs ran: kernels, copies and collectives.
#include <algorithm>

#include "analysis/gpu.h"
#include "analysis/name_filter.h"
#include "tables/common_columns.h"
#include "tables/row_list.h"
#include "tables/schema.h"

namespace weave::tables {
namespace {

using timeline::GpuSlice;
using timeline::OperationKind;
using timeline::ThreadSlice;
using SliceOf = const GpuSlice& (*)(Source&, size_t row);

bool is_kernel(const GpuSlice& slice) { return slice.kind == OperationKind::kKernel; }

// NCCL gives a collective's size with a range, and launches the kernel inside that range.
uint64_t bytes_of_range_around(const timeline::Trace& trace, const ThreadSlice& launch) {
  // Other threads of the process may have begun ranges since, but seldom more than one for a GPU.
  constexpr int kMaxCandidates = 64;
  auto size = std::upper_bound(trace.range_bytes.begin(), trace.range_bytes.end(),
                               timeline::RangeBytes{launch.pid, launch.start});
  for (int tried = 0; tried < kMaxCandidates && size != trace.range_bytes.begin(); ++tried) {
    if ((--size)->pid != launch.pid) break;
    const ThreadSlice wanted = {.start = size->range_start, .end = UINT64_MAX, .tid = launch.tid};
    const auto range = std::lower_bound(trace.ranges.begin(), trace.ranges.end(), wanted);
    if (range != trace.ranges.end() && range->tid == wanted.tid && range->start == wanted.start)
      return range->end >= launch.start ? size->bytes : 0;
  }
  return 0;
}

Value kernel_bytes(const timeline::Trace& trace, const GpuSlice& kernel) {
  if (kernel.bytes != 0 || trace.range_bytes.empty()) return unless_zero(kernel.bytes);
  const ThreadSlice* launch = trace.launch_of(kernel);
  if (launch == nullptr || !analysis::is_collective(trace.names.text(trace.name_of(kernel))))
    return {};
  return unless_zero(bytes_of_range_around(trace, *launch));
}

const GpuSlice& slice_at(Source& source, size_t row) { return source.trace.gpu_slices[row]; }

const timeline::TraceDevice& device_of(const Source& source, const GpuSlice& slice) {
  return source.trace.devices[source.trace.device_of(slice)];
}

// Adds the columns that all work on a GPU has.
void add_gpu_columns(Table& table, SliceOf slice) {
  const auto launch = [slice](Source& source, size_t row) {
    return source.trace.launch_of(slice(source, row));
  };
  table.text("name", "A kernel's name; or to_device, to_host, on_device, fill or other",
             [slice](Source& source, size_t row) {
               return Value(source.trace.names.text(source.trace.name_of(slice(source, row))));
             });
  table.integer("device", "The GPU's number on its host", [slice](Source& source, size_t row) {
    return device_of(source, slice(source, row)).id;
  });
  table.integer("queue", "The queue or stream",
                [slice](Source& source, size_t row) { return slice(source, row).queue; });
  table.integer("pid", "The process", [slice](Source& source, size_t row) {
    return task_id(source, slice(source, row).pid);
  });
  add_times(table, [slice](Source& source, size_t row) {
    const GpuSlice& work = slice(source, row);
    return timeline::Interval{work.start, work.end};
  });
  table.integer(
      "bytes", "The size of a copy or of a collective", [slice](Source& source, size_t row) {
        const GpuSlice& work = slice(source, row);
        return is_kernel(work) ? kernel_bytes(source.trace, work) : unless_zero(work.bytes);
      });
  table.integer("graph_id", "The graph that it is a node of", [slice](Source& source, size_t row) {
    return unless_zero(slice(source, row).graph_id);
  });
  table.integer(
      "correlation_id", "The runtime's number for the launch, within the process",
      [slice](Source& source, size_t row) { return unless_zero(slice(source, row).correlation); });
  add_launch(table, launch);
  add_enclosing(table, launch);
  add_place(table, [launch](Source& source, size_t row) {
    return source.analyses.gaps.stack_of(launch(source, row));
  });
  add_origin(
      table,
      [slice](Source& source, size_t row) { return input_of(source, slice(source, row).pid); },
      [slice](Source& source, size_t row) -> std::string_view {
        return device_of(source, slice(source, row)).host;
      });
}

// A table of the selected slices that pass the test.
Table table_of_slices(const char* name, const char* meaning, bool (*belongs)(const GpuSlice&)) {
  Table table(
      name, meaning, [](Source& source) { return source.trace.gpu_slices.size(); },
      [belongs](Source& source, size_t row) {
        return belongs(slice_at(source, row)) && source.selection.has(slice_at(source, row));
      });
  add_gpu_columns(table, slice_at);
  return table;
}

}  // namespace

struct CollectiveRows {
  struct Row {
    const GpuSlice* kernel;
    uint64_t sequence;
  };

  // The numbers do not depend on the filters, so that they still match across ranks.
  explicit CollectiveRows(const Source& source) {
    const timeline::Trace& trace = source.trace;
    analysis::NameFilter collectives(trace.names, analysis::is_collective);
    FlatMap<uint64_t> counts;
    for (const GpuSlice& slice : trace.gpu_slices) {
      if (!is_kernel(slice) || !collectives.accepts(trace.name_of(slice))) continue;
      const uint64_t sequence = counts[{slice.pid, trace.device_of(slice)}]++;
      if (source.selection.has(slice)) rows.add({&slice, sequence});
    }
    rows.finish();
  }

  RowList<Row> rows;
};

Table kernels_table() { return table_of_slices("kernels", "A run of a kernel", is_kernel); }

Table copies_table() {
  Table table = table_of_slices("copies", "A copy or a fill",
                                [](const GpuSlice& slice) { return !is_kernel(slice); });
  table.text("host_memory", "pageable or pinned", [](Source& source, size_t row) {
    const timeline::HostMemory memory = slice_at(source, row).host_memory;
    if (memory == timeline::HostMemory::kUnknown) return Value();
    return Value(memory == timeline::HostMemory::kPageable ? "pageable" : "pinned");
  });
  return table;
}

Table collectives_table() {
  Table table("collectives",
              "A run of a kernel of NCCL or another library of collectives. It is in kernels too",
              [](Source& source) { return source.get(source.collectives).rows.size(); });
  add_gpu_columns(table, [](Source& source, size_t row) -> const GpuSlice& {
    return *source.get(source.collectives).rows[row].kernel;
  });
  table.integer(
      "sequence", "How many collectives the process had started on this GPU before it",
      [](Source& source, size_t row) { return source.get(source.collectives).rows[row].sequence; });
  return table;
}

Table gpu_work_table() {
  Table table = table_of_slices("gpu_work", "A kernel, a copy or a fill",
                                [](const GpuSlice& /*slice*/) { return true; });
  table.text("kind", "kernel or copy", [](Source& source, size_t row) {
    return is_kernel(slice_at(source, row)) ? "kernel" : "copy";
  });
  table.integer("own_bytes", "The size that its own record gives", [](Source& source, size_t row) {
    return unless_zero(slice_at(source, row).bytes);
  });
  table.text("identity", "The GPU's identity, as in devices", [](Source& source, size_t row) {
    return unless_empty(device_of(source, slice_at(source, row)).identity);
  });
  return table;
}

}  // namespace weave::tables
