// The tables of what the GPUs ran: kernels, copies and collectives.
#include "analysis/collectives.h"
#include "tables/common_columns.h"
#include "tables/row_list.h"
#include "tables/schema.h"

namespace weave::tables {
namespace {

using timeline::GpuSlice;
using timeline::OperationKind;
using SliceOf = const GpuSlice& (*)(Source&, size_t row);

bool is_kernel(const GpuSlice& slice) { return slice.kind == OperationKind::kKernel; }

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
        return unless_zero(source.analyses.collective_kernels.bytes_of(slice(source, row)));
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
    const analysis::Collective* collective;
  };

  // The numbers do not depend on the filters, so that they still match across ranks.
  explicit CollectiveRows(const Source& source) {
    const timeline::Trace& trace = source.trace;
    const analysis::MatchedCollectives& matched = source.analyses.collectives();
    auto index = matched.of_kernel.begin();
    FlatMap<uint64_t> counts;
    for (const GpuSlice& slice : trace.gpu_slices) {
      if (!source.analyses.collective_kernels.has(slice)) continue;
      const uint64_t sequence = counts[{slice.pid, trace.device_of(slice)}]++;
      const analysis::Collective* collective = &matched.list[*index++];
      if (source.selection.has(slice)) rows.add({&slice, sequence, collective});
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
  const auto collective = [](Source& source, size_t row) -> const analysis::Collective& {
    return *source.get(source.collectives).rows[row].collective;
  };
  table.integer("collective", "A number that the runs of one collective on all ranks share",
                [collective](Source& source, size_t row) {
                  return &collective(source, row) - source.analyses.collectives().list.data();
                });
  table.integer("skew_ns", "The time from the first rank's start of it to the last rank's",
                [collective](Source& source, size_t row) {
                  const analysis::Collective& all = collective(source, row);
                  return all.rank_count > 1 ? Value(all.skew_ns()) : Value();
                });
  table.integer(
      "last_rank", "The rank that started it last", [collective](Source& source, size_t row) {
        const analysis::Collective& all = collective(source, row);
        return all.rank_count > 1 ? Value(source.analyses.collectives().participants[all.last].rank)
                                  : Value();
      });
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
