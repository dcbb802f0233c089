#include "report/json.h"

#include <cmath>

#include "analysis/host.h"
#include "base/background.h"
#include "report/findings.h"
#include "report/json_parts.h"

namespace weave::report {
namespace {

constexpr int kFormatVersion = 1;

// A whole total is written as an integer, so that it stays exact beyond the 53 bits of a double.
Json total_json(const std::optional<long double>& total) {
  if (!total) return {};
  if (*total == std::floor(*total) && std::fabs(*total) < 0x1p63L)
    return static_cast<int64_t>(*total);
  return static_cast<double>(*total);
}

Json call_json(const analysis::NamedTime& call) {
  return Json::object({{"name", call.name}, {"ns", call.ns}});
}

Json remedy_json(const analysis::NamedTime& remedy) {
  return Json::object({{"text", remedy.name}, {"ns", remedy.ns}});
}

Json blocked_on_json(const analysis::BlockedOn& blocker) {
  Json object = place_json(blocker);
  object.set({{"pid", blocker.tid != 0 ? Json(blocker.pid) : Json()},
              {"tid", blocker.tid != 0 ? Json(blocker.tid) : Json()},
              {"thread", blocker.thread},
              {"cause", key_of(blocker.cause)},
              {"ns", blocker.ns}});
  return object;
}

Json where_json(const analysis::Where& where) {
  Json object = place_json(where);
  object.set({{"ns", where.ns},
              {"calls", Json::array_of(where.calls, call_json)},
              {"callees", Json::array_of(where.callees, call_json)},
              {"blocked_on", Json::array_of(where.blocked_on, blocked_on_json)}});
  if (where.throttled_ns != 0) object.set("throttled_ns", where.throttled_ns);
  return object;
}

Json python_line_json(const analysis::PythonLine& line) {
  Json object = place_json(line);
  object.set({{"samples", line.samples}, {"ns", line.ns}});
  return object;
}

Json cause_json(const analysis::IdleCause& cause) {
  return Json::object({{"cause", key_of(cause.cause)},
                       {"ns", cause.ns},
                       {"where", Json::array_of(cause.where, where_json)},
                       {"calls", Json::array_of(cause.calls, call_json)},
                       {"remedies", Json::array_of(cause.remedies, remedy_json)}});
}

Json device_json(const analysis::DeviceSummary& device) {
  return Json::object({{"id", device.id},
                       {"host", device.host},
                       {"name", device.name},
                       {"identity", device.identity},
                       {"dispatches", device.dispatches},
                       {"span_ns", device.span},
                       {"busy_ns", device.busy},
                       {"collective_ns", device.collective},
                       {"communication_ns", device.communication},
                       {"overlapped_ns", device.overlapped},
                       {"idle_ns", device.span - device.busy},
                       {"idle", Json::array_of(device.idle, cause_json)},
                       {"lead_ns", total_ns(device.lead)},
                       {"lead", Json::array_of(device.lead, cause_json)},
                       {"tail_ns", total_ns(device.tail)},
                       {"tail", Json::array_of(device.tail, cause_json)}});
}

Json rank_json(const analysis::Rank& rank) {
  return Json::object({{"rank", rank.rank},
                       {"host", rank.host},
                       {"file", rank.file},
                       {"host_wait_ns", rank.host_wait},
                       {"collective_ns", rank.collective},
                       {"waited_for", rank.is_straggler}});
}

Json usage_json(const analysis::Usage& usage) {
  return Json::object({{"name", usage.name},
                       {"unit", usage.unit},
                       {"total", usage.total},
                       {"per_second", usage.per_second},
                       {"interval_ns", usage.interval},
                       {"too_coarse", usage.too_coarse},
                       {"has_gaps", usage.partial}});
}

Json metric_json(const catalog::Metric& metric) {
  return Json::object({{"group", metric.group},
                       {"name", metric.name},
                       {"instance", metric.instance},
                       {"value", metric.value},
                       {"unit", metric.unit},
                       {"total", metric.total},
                       {"total_unit", null_if_empty(metric.total_unit)}});
}

Json launch_latency_json(const Distribution& latency) {
  if (latency.count() == 0) return {};
  Json object = Json::object();
  add_durations(object, latency);
  return object;
}

Json kernel_json(const analysis::Kernel& kernel) {
  Json object =
      Json::object({{"name", kernel.name}, {"device", kernel.device}, {"host", kernel.host}});
  add_durations(object, kernel.duration);
  object.set("usage", Json::array_of(kernel.usage, usage_json));
  object.set("launch_latency", launch_latency_json(kernel.launch_latency));
  return object;
}

Json copies_json(const analysis::Copies& copies) {
  Json object = Json::object({{"kind", name_of(copies.kind)},
                              {"device", copies.device},
                              {"host", copies.host},
                              {"bytes", copies.bytes > 0 ? Json(copies.bytes) : Json()},
                              {"pageable_bytes", copies.pageable_bytes}});
  add_durations(object, copies.duration);
  return object;
}

Json spans_json(const analysis::Spans& spans) {
  Json object = Json::object({{"name", spans.name}});
  add_durations(object, spans.duration);
  object.set("usage", Json::array_of(spans.usage, usage_json));
  return object;
}

Json ranges_json(const analysis::Spans& ranges) {
  Json object = spans_json(ranges);
  object.set("gpu_ns", ranges.gpu_ns);
  object.set("bytes", ranges.bytes > 0 ? Json(ranges.bytes) : Json());
  return object;
}

Json marks_json(const analysis::Spans& marks) {
  return Json::object({{"name", marks.name}, {"count", marks.duration.count()}});
}

Json gap_json(const analysis::CounterGap& gap) {
  return Json::object({{"start_ns", gap.start}, {"end_ns", gap.end}});
}

Json counter_json(const analysis::CounterSummary& counter) {
  const timeline::Series& series = counter.series;
  return Json::object({{"name", series.name},
                       {"instance", series.instance},
                       {"host", series.host},
                       {"pmu", null_if_empty(series.pmu)},
                       {"scope", series.of_process || series.pmu.empty() ? "process" : "host"},
                       {"pid", series.of_process ? Json(series.device) : Json()},
                       {"kind", series.gauge ? "gauge" : "counter"},
                       {"unit", series.unit},
                       {"total", total_json(counter.total)},
                       {"mean", counter.mean},
                       {"max", counter.max},
                       {"readings", counter.readings},
                       {"simulated", series.simulated},
                       {"gaps", Json::array_of(counter.gaps, gap_json)}});
}

// Each counter's name is a key. Its value is the total, or for a gauge the mean and the maximum.
Json host_row_json(const analysis::HostRow& row) {
  Json object = Json::object({{"name", row.series->instance}, {"host", row.series->host}});
  if (row.series->of_process) object.set("pid", row.series->device);
  for (const auto& [name, counter] : row.counters) {
    object.set(name, counter->series.gauge
                         ? Json::object({{"mean", counter->mean}, {"max", counter->max}})
                         : total_json(counter->total));
  }
  return object;
}

Json host_rows_json(const analysis::Report& report, std::string_view pmu) {
  return Json::array_of(analysis::host_rows(report.counters, pmu), host_row_json);
}

Json system_json(const analysis::Report& report) {
  const std::vector<analysis::HostRow> rows =
      analysis::host_rows(report.counters, analysis::kSystem);
  return rows.empty() ? Json() : host_row_json(rows.front());
}

Json function_json(const analysis::Function& function) {
  return Json::object({{"name", null_if_empty(function.name)},
                       {"file", function.file},
                       {"samples", function.samples},
                       {"period", function.period}});
}

Json profile_json(const analysis::CpuProfile& profile) {
  return Json::object({{"event", profile.event.name},
                       {"samples", profile.event.samples},
                       {"functions", Json::array_of(profile.functions, function_json)}});
}

Json event_json(const perfdata::EventCount& event) {
  return Json::object({{"name", event.name}, {"samples", event.samples}, {"period", event.period}});
}

Json pause_json(const timeline::Pause& pause) {
  return Json::object({{"start_ns", pause.start}, {"end_ns", pause.end}});
}

// The name of each change goes under `name_key`.
Json changes_json(const std::vector<analysis::Change>& changes, std::string_view name_key) {
  return Json::array_of(changes, [&](const analysis::Change& change) {
    Json object = Json::object({{name_key, change.name},
                                {"old_ns", change.old_ns},
                                {"new_ns", change.new_ns},
                                {"delta_ns", change.delta()}});
    if (!change.function.empty()) object.set("function", change.function);
    if (change.old_count + change.new_count > 0)
      object.set({{"old_count", change.old_count}, {"new_count", change.new_count}});
    return object;
  });
}

void add_changes(Json& object, const analysis::Changes& changes) {
  object.set({{"totals", changes_json(changes.totals, "name")},
              {"kernels", changes_json(changes.kernels, "name")},
              {"causes", changes_json(changes.causes, "cause")},
              {"where", changes_json(changes.places, "cause")}});
}

Json step_figures_json(const analysis::StepFigures& run) {
  return Json::object({{"name", run.name},
                       {"count", run.steps.count},
                       {"p25_ns", run.steps.p25_ns},
                       {"median_ns", run.steps.median_ns},
                       {"p75_ns", run.steps.p75_ns},
                       {"mean_ns", run.mean_ns}});
}

Json step_change_json(const analysis::Diff& diff) {
  if (!diff.steps) return {};
  Json object = Json::object({{"old", step_figures_json(diff.steps->before)},
                              {"new", step_figures_json(diff.steps->after)},
                              {"delta_ns", diff.headline().delta()},
                              {"is_beyond_spread", diff.steps->is_beyond_spread()}});
  add_changes(object, diff.steps->per_step);
  return object;
}

Json memory_row_json(const memory::MemoryRow& row) {
  Json object = Json::object({{"type", row.type}, {"count", row.count}});
  if (const Distribution& latency = row.latency; latency.count() > 0) {
    object.set("latency", Json::object({{"count", latency.count()},
                                        {"mean", latency.mean()},
                                        {"p50", latency.percentile(50)},
                                        {"p99", latency.percentile(99)}}));
  }
  return object;
}

Json tree_row_json(const memory::MemoryRow& row) {
  Json object = memory_row_json(row);
  object.set("depth", row.depth);
  return object;
}

Json breakdown_row_json(const memory::MemoryOptions& options, const memory::MemoryRow& row) {
  using memory::MemoryKey;
  Json object = memory_row_json(row);
  if (options.interval != 0) object.set("start_ns", row.interval_start);
  for (size_t i = 0; i < options.keys.size(); ++i) {
    // The row holds every key as text, but a pid or a node is written as a number.
    const MemoryKey key = options.keys[i];
    const std::string& text = row.keys[i];
    const bool is_number = (key == MemoryKey::kPid || key == MemoryKey::kNode) && !text.empty();
    object.set(memory::kMemoryKeyNames[static_cast<size_t>(key)],
               is_number ? Json::parse(text) : null_if_empty(text));
  }
  return object;
}

Json memory_event_json(const memory::MemoryOptions& options, const memory::MemoryEvent& event) {
  Json object = Json::object({{"name", event.name},
                              {"samples", event.samples},
                              {"by_latency", event.by_latency},
                              {"types", Json::array_of(event.types, memory_row_json)}});
  if (options.tree) object.set("tree", Json::array_of(event.tree, tree_row_json));
  if (!options.keys.empty() || options.interval != 0) {
    object.set("rows", Json::array_of(event.breakdown, [&](const memory::MemoryRow& row) {
                 return breakdown_row_json(options, row);
               }));
  }
  return object;
}

// Every document starts with the version of the format and the warnings.
}  // namespace

Json document(const Warnings& warnings, std::initializer_list<Json::Member> members) {
  Json object = Json::object({{"version", kFormatVersion}, {"warnings", warnings}});
  object.set(members);
  return object;
}

Json without_gpu_json(const analysis::WithoutGpu& job) {
  if (job.causes.empty()) return {};
  return Json::object({{"pid", job.pid},
                       {"name", job.name},
                       {"idle_ns", total_ns(job.causes)},
                       {"idle", Json::array_of(job.causes, cause_json)}});
}

Json loss_json(const perfdata::Loss& loss) {
  return Json::object({{"stream", loss.stream}, {"cause", loss.cause}, {"count", loss.count}});
}

Json absence_json(const perfdata::Absence& absence) {
  return Json::object({{"stream", absence.stream}, {"cause", absence.cause}});
}

Json causes_json(const std::vector<analysis::IdleCause>& causes) {
  return Json::array_of(causes, cause_json);
}

void add_durations(Json& object, const Distribution& durations) {
  object.set({{"count", durations.count()},
              {"total_ns", durations.total()},
              {"mean_ns", durations.mean()},
              {"p50_ns", durations.percentile(50)},
              {"p99_ns", durations.percentile(99)},
              {"max_ns", durations.max()}});
}

Json place_json(const analysis::Place& place) {
  return Json::object({{"function", place.function},
                       {"file", null_if_empty(place.file)},
                       {"line", place.line != 0 ? Json(place.line) : Json()},
                       {"binary", null_if_empty(place.binary)},
                       {"offset", place.offset != 0 ? Json(place.offset) : Json()},
                       {"inlined_into", null_if_empty(place.inlined_into)}});
}

std::string to_json(const analysis::Report& report) {
  // The kernels' percentiles take as long as all the rest.
  Json kernels;
  Background background;
  background.start([&] { kernels = Json::long_array_of(report.gpu.kernels, kernel_json); });
  Json json = document(report.warnings,
                       {{"simulated", report.simulated},
                        {"findings", findings(report)},
                        {"devices", Json::long_array_of(report.gpu.devices, device_json)},
                        {"without_gpu", without_gpu_json(report.without_gpu)},
                        {"kernels", Json()},
                        {"copies", Json::array_of(report.gpu.copies, copies_json)},
                        {"uncorrelated", report.gpu.uncorrelated},
                        {"started_before_launch", report.gpu.before_launch},
                        {"ranks", Json::array_of(report.ranks, rank_json)},
                        {"metrics", Json::array_of(report.metrics, metric_json)},
                        {"unwound_stacks", report.unwound_stacks},
                        {"truncated_stacks", report.truncated_stacks},
                        {"repeated_records", report.repeated_records},
                        {"apis", Json::array_of(report.apis, spans_json)},
                        {"ranges", Json::array_of(report.ranges, ranges_json)},
                        {"marks", Json::array_of(report.marks, marks_json)},
                        {"counters", Json::array_of(report.counters, counter_json)},
                        {"network", host_rows_json(report, analysis::kNetwork)},
                        {"disks", host_rows_json(report, analysis::kDisk)},
                        {"system", system_json(report)},
                        {"processes", host_rows_json(report, analysis::kProcess)},
                        {"absent", Json::array_of(report.absent, absence_json)},
                        {"pauses", Json::array_of(report.pauses, pause_json)},
                        {"cpu", Json::array_of(report.cpu, profile_json)},
                        {"python_lines", Json::array_of(report.python_lines, python_line_json)},
                        {"events", Json::array_of(report.events, event_json)},
                        {"losses", Json::array_of(report.losses, loss_json)}});
  add_answers(json, report);
  add_ending(json, report.ending);
  background.wait();
  json.set("kernels", std::move(kernels));
  return json.indented() + "\n";
}

std::string to_json(const analysis::Diff& diff) {
  Json json = document(diff.warnings, {{"old", diff.old_file}, {"new", diff.new_file}});
  add_changes(json, diff.whole);
  json.set("steps", step_change_json(diff));
  return json.indented() + "\n";
}

std::string to_json(const analysis::Info& info) {
  const Json json =
      document(info.warnings, {{"form", info.form},
                               {"host", null_if_empty(info.host)},
                               {"kernel", null_if_empty(info.kernel)},
                               {"arch", null_if_empty(info.arch)},
                               {"perf_version", null_if_empty(info.perf_version)},
                               {"command_line", info.command_line},
                               {"duration_ns", info.duration},
                               {"simulated", info.simulated},
                               {"samples", info.samples},
                               {"lost", info.lost},
                               {"events", Json::array_of(info.events, event_json)},
                               {"side_events", Json::array_of(info.side_events, event_json)},
                               {"losses", Json::array_of(info.losses, loss_json)}});
  return json.indented() + "\n";
}

std::string to_json(const memory::MemoryReport& report) {
  Json events = Json::array_of(report.events, [&](const memory::MemoryEvent& event) {
    return memory_event_json(report.options, event);
  });
  const Json json =
      document(report.warnings, {{"map", report.map_source},
                                 {"events", std::move(events)},
                                 {"losses", Json::array_of(report.losses, loss_json)}});
  return json.indented() + "\n";
}

std::string to_json(const std::vector<catalog::Metric>& metrics, double seconds, bool is_total,
                    const Warnings& warnings) {
  const Json json = document(warnings, {{"seconds", seconds},
                                        {"is_total", is_total},
                                        {"metrics", Json::array_of(metrics, metric_json)}});
  return json.compact() + "\n";
}

}  // namespace weave::report
