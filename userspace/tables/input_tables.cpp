// The small tables that describe the run as a whole: its inputs, its devices and its losses.
#include "analysis/gpu.h"
#include "analysis/ranks.h"
#include "perfdata/loss.h"
#include "tables/common_columns.h"
#include "tables/schema.h"

namespace weave::tables {

struct DeviceRows {
  explicit DeviceRows(const Source& source)
      : rows(analysis::summarise_gpus(source.trace, source.selection,
                                      source.analyses.collective_kernels)
                 .devices) {}

  std::vector<analysis::DeviceSummary> rows;  // They are in the order of Trace::devices.
};

struct RankRows {
  explicit RankRows(const Source& source) : rows(analysis::measure_ranks(source.analyses)) {}

  std::vector<analysis::Rank> rows;  // They are in the order of Trace::inputs.
};

namespace {

const analysis::DeviceSummary& device_at(Source& source, size_t row) {
  return source.get(source.devices).rows[row];
}

const timeline::Input& input_at(const Source& source, size_t row) {
  return source.trace.inputs[row];
}

}  // namespace

Table devices_table() {
  Table table(
      "devices", "A GPU", [](Source& source) { return source.trace.devices.size(); },
      [](Source& source, size_t row) { return device_at(source, row).selected; });
  table.integer("device", "Its number on its host",
                [](Source& source, size_t row) { return device_at(source, row).id; });
  table.text("name", "Its model",
             [](Source& source, size_t row) { return unless_empty(device_at(source, row).name); });
  table.text(
      "identity", "What tells it from others, such as its PCI address",
      [](Source& source, size_t row) { return unless_empty(device_at(source, row).identity); });
  table.integer("span_ns", "The time from its first work to its last",
                [](Source& source, size_t row) { return device_at(source, row).span; });
  table.integer("busy_ns", "The part of that in which it ran anything",
                [](Source& source, size_t row) { return device_at(source, row).busy; });
  add_origin(
      table,
      [](Source& source, size_t row) { return source.get(source.device_users).only_input[row]; },
      [](Source& source, size_t row) -> std::string_view { return device_at(source, row).host; });
  return table;
}

Table inputs_table() {
  Table table("inputs", "A recording or a trace that was read. In a distributed job, it is a rank",
              [](Source& source) { return source.trace.inputs.size(); });
  add_origin(table, [](Source& source, size_t row) { return &input_at(source, row); });
  table.integer("world_size", "The number of ranks in the job",
                [](Source& source, size_t row) { return Value(input_at(source, row).world_size); });
  table.text("path", "Its file",
             [](Source& source, size_t row) { return unless_empty(input_at(source, row).file); });
  const auto limit = [](uint64_t timeline::Interval::*side) {
    return [side](Source& source, size_t row) {
      const timeline::Interval extent = input_at(source, row).extent;
      return extent.start <= extent.end ? Value(extent.*side) : Value();
    };
  };
  table.integer("start_ns", "When its first event began", limit(&timeline::Interval::start));
  table.integer("end_ns", "When its last event ended", limit(&timeline::Interval::end));
  table.integer(
      "collective_ns", "The time in which it ran any collective kernel",
      [](Source& source, size_t row) { return source.get(source.ranks).rows[row].collective; });
  table.integer("host_wait_ns",
                "The time that it was seen to wait for the network or in MPI and the like",
                [](Source& source, size_t row) {
                  if (source.trace.transitions.empty()) return Value();
                  return Value(source.get(source.ranks).rows[row].host_wait);
                });
  return table;
}

Table losses_table() {
  Table table("losses", "Data that is known to be missing from an input",
              [](Source& source) { return source.trace.losses.size(); });
  table.text("stream", "What was lost",
             [](Source& source, size_t row) { return Value(source.trace.losses[row].stream); });
  table.text("cause", "Why",
             [](Source& source, size_t row) { return Value(source.trace.losses[row].cause); });
  table.integer("count", "How many",
                [](Source& source, size_t row) { return source.trace.losses[row].count; });
  return table;
}

}  // namespace weave::tables
