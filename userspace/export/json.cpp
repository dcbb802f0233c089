#include "export/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "analysis/host.h"
#include "export/findings.h"

namespace weave::output {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;

template <class Item, class Convert>
Json list(const std::vector<Item>& items, Convert convert) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

// Counts stay exact beyond the 53 bits of a double.
Json total_of(const std::optional<long double>& total) {
  if (!total) return {};
  if (*total == std::floor(*total) && std::fabs(*total) < 0x1p63L)
    return static_cast<int64_t>(*total);
  return static_cast<double>(*total);
}

Json with_durations(Json object, const Distribution& d) {
  object.update({{"count", d.count()},
                 {"total_ns", d.total()},
                 {"mean_ns", d.mean()},
                 {"p50_ns", d.percentile(50)},
                 {"p99_ns", d.percentile(99)},
                 {"max_ns", d.max()}});
  return object;
}

Json named_time_json(const analysis::NamedTime& time) {
  return {{"name", time.name}, {"ns", time.ns}};
}

Json cause_json(const analysis::IdleCause& cause) {
  const auto blocked_on_json = [](const analysis::BlockedOn& b) -> Json {
    return {{"pid", b.pid},           {"tid", b.tid},
            {"thread", b.thread},     {"cause", key_of(b.cause)},
            {"function", b.function}, {"ns", b.ns}};
  };
  const auto where_json = [&](const analysis::Where& w) -> Json {
    return {{"function", w.function},
            {"file", or_null(w.file)},
            {"ns", w.ns},
            {"calls", list(w.calls, named_time_json)},
            {"blocked_on", list(w.blocked_on, blocked_on_json)}};
  };
  const auto remedy_json = [](const analysis::NamedTime& time) -> Json {
    return {{"text", time.name}, {"ns", time.ns}};
  };
  return {{"cause", key_of(cause.cause)},
          {"ns", cause.ns},
          {"where", list(cause.where, where_json)},
          {"calls", list(cause.calls, named_time_json)},
          {"remedies", list(cause.remedies, remedy_json)}};
}

Json rank_json(const analysis::Rank& r) {
  return {{"rank", r.rank},
          {"host", r.host},
          {"file", r.file},
          {"host_wait_ns", r.host_wait},
          {"collective_ns", r.collective},
          {"waited_for", r.is_straggler}};
}

Json usage_json(const analysis::Usage& u) {
  return {{"name", u.name},
          {"unit", u.unit},
          {"total", u.total},
          {"per_second", u.per_second},
          {"interval_ns", u.interval},
          {"too_coarse", u.too_coarse},
          {"has_gaps", u.partial}};
}

Json metric_json(const sources::Metric& m) {
  return {{"group", m.group},
          {"name", m.name},
          {"instance", m.instance},
          {"value", m.value},
          {"unit", m.unit},
          {"total", or_null(m.total)},
          {"total_unit", or_null(m.total_unit)}};
}

Json kernel_json(const analysis::Kernel& kernel) {
  Json object = with_durations(
      {{"name", kernel.name}, {"device", kernel.device}, {"host", kernel.host}}, kernel.duration);
  object["usage"] = list(kernel.usage, usage_json);
  object["launch_latency"] = kernel.launch_latency.count() > 0
                                 ? with_durations(Json::object(), kernel.launch_latency)
                                 : Json();
  return object;
}

Json copies_json(const analysis::Copies& copies) {
  return with_durations({{"kind", name_of(copies.kind)},
                         {"device", copies.device},
                         {"host", copies.host},
                         {"bytes", copies.bytes > 0 ? Json(copies.bytes) : Json()}},
                        copies.duration);
}

Json spans_json(const analysis::Spans& spans) {
  Json object = with_durations({{"name", spans.name}}, spans.duration);
  object["usage"] = list(spans.usage, usage_json);
  return object;
}

Json counter_json(const analysis::Counter& counter) {
  const timeline::Series& series = counter.series;
  return {{"name", series.name},
          {"instance", series.instance},
          {"host", series.host},
          {"pmu", or_null(series.pmu)},
          {"scope", series.of_process || series.pmu.empty() ? "process" : "host"},
          {"pid", series.of_process ? or_null(series.device) : Json()},
          {"kind", series.gauge ? "gauge" : "counter"},
          {"unit", series.unit},
          {"total", total_of(counter.total)},
          {"mean", or_null(counter.mean)},
          {"max", or_null(counter.max)},
          {"readings", counter.readings},
          {"simulated", series.simulated},
          {"gaps", list(counter.gaps, [](const analysis::Gap& gap) -> Json {
             return {{"start_ns", gap.start}, {"end_ns", or_null(gap.end)}};
           })}};
}

// Totals under the counters' own names; a gauge has its mean and its max.
Json host_json(const analysis::HostRow& row) {
  Json object = {{"name", row.series->instance}, {"host", row.series->host}};
  if (row.series->of_process) object["pid"] = or_null(row.series->device);
  for (const auto& [name, counter] : row.counters) {
    object[std::string(name)] = counter->series.gauge ? Json{{"mean", or_null(counter->mean)},
                                                             {"max", or_null(counter->max)}}
                                                      : total_of(counter->total);
  }
  return object;
}

Json profile_json(const analysis::CpuProfile& profile) {
  return {{"event", profile.event.name},
          {"samples", profile.event.samples},
          {"functions", list(profile.functions, [](const analysis::Function& f) -> Json {
             return {{"name", or_null(f.name)},
                     {"file", f.file},
                     {"samples", f.samples},
                     {"period", f.period}};
           })}};
}

Json event_json(const perfdata::EventCount& event) {
  return {{"name", event.name}, {"samples", event.samples}, {"period", event.period}};
}

Json loss_json(const perfdata::Loss& loss) {
  return {{"stream", loss.stream}, {"cause", loss.cause}, {"count", loss.count}};
}

Json memory_row_json(const analysis::MemoryRow& row) {
  Json object = {{"type", row.type}, {"count", row.count}};
  if (const Distribution& d = row.latency; d.count() > 0) {
    object["latency"] = {{"count", d.count()},
                         {"mean", d.mean()},
                         {"p50", d.percentile(50)},
                         {"p99", d.percentile(99)}};
  }
  return object;
}

Json breakdown_row_json(const analysis::MemoryOptions& options, const analysis::MemoryRow& row) {
  using analysis::MemoryKey;
  Json object = memory_row_json(row);
  if (options.interval != 0) object["start_ns"] = row.interval_start;
  for (size_t i = 0; i < options.keys.size(); ++i) {
    const MemoryKey key = options.keys[i];
    const bool number = (key == MemoryKey::kPid || key == MemoryKey::kNode) && !row.keys[i].empty();
    object[analysis::kMemoryKeyNames[static_cast<size_t>(key)]] =
        number ? Json::parse(row.keys[i]) : or_null(row.keys[i]);
  }
  return object;
}

// ASCII only, so that it is safe on a terminal too.
std::string document(const Warnings& warnings, const Json& body) {
  Json all = {{"version", kVersion}, {"warnings", warnings}};
  all.update(body);
  return all.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string to_json(const analysis::Report& report) {
  const auto device_json = [](const analysis::Device& d) -> Json {
    return {{"id", d.id},
            {"host", d.host},
            {"name", d.name},
            {"identity", d.identity},
            {"dispatches", d.dispatches},
            {"span_ns", d.span},
            {"busy_ns", d.busy},
            {"collective_ns", d.collective},
            {"idle_ns", d.span - d.busy},
            {"idle", list(d.idle, cause_json)}};
  };
  const auto mark_json = [](const analysis::Spans& marks) -> Json {
    return {{"name", marks.name}, {"count", marks.duration.count()}};
  };
  const auto host = [&](std::string_view pmu) {
    return list(analysis::host_rows(report.counters, pmu), host_json);
  };
  const Json system = host(analysis::kSystem);
  const auto absence_json = [](const perfdata::Absence& absence) -> Json {
    return {{"stream", absence.stream}, {"cause", absence.cause}};
  };
  const auto pause_json = [](const timeline::Pause& pause) -> Json {
    return {{"start_ns", pause.start}, {"end_ns", or_null(pause.end)}};
  };
  return document(report.warnings, {{"simulated", report.simulated},
                                    {"findings", findings(report)},
                                    {"devices", list(report.gpu.devices, device_json)},
                                    {"kernels", list(report.gpu.kernels, kernel_json)},
                                    {"copies", list(report.gpu.copies, copies_json)},
                                    {"uncorrelated", report.gpu.uncorrelated},
                                    {"started_before_launch", report.gpu.before_launch},
                                    {"ranks", list(report.ranks, rank_json)},
                                    {"metrics", list(report.metrics, metric_json)},
                                    {"unwound_stacks", report.unwound_stacks},
                                    {"truncated_stacks", report.truncated_stacks},
                                    {"apis", list(report.apis, spans_json)},
                                    {"ranges", list(report.ranges, spans_json)},
                                    {"marks", list(report.marks, mark_json)},
                                    {"counters", list(report.counters, counter_json)},
                                    {"network", host(analysis::kNetwork)},
                                    {"disks", host(analysis::kDisk)},
                                    {"system", system.empty() ? Json() : system[0]},
                                    {"processes", host(analysis::kProcess)},
                                    {"absent", list(report.absent, absence_json)},
                                    {"pauses", list(report.pauses, pause_json)},
                                    {"cpu", list(report.cpu, profile_json)},
                                    {"events", list(report.events, event_json)},
                                    {"losses", list(report.losses, loss_json)}});
}

std::string to_json(const analysis::Diff& diff) {
  const auto changes = [](const std::vector<analysis::Change>& all, const char* key) {
    return list(all, [&](const analysis::Change& c) {
      Json object = {
          {key, c.name}, {"old_ns", c.old_ns}, {"new_ns", c.new_ns}, {"delta_ns", c.delta()}};
      if (!c.function.empty()) object["function"] = c.function;
      if (c.old_count + c.new_count > 0)
        object.update({{"old_count", c.old_count}, {"new_count", c.new_count}});
      return object;
    });
  };
  return document(diff.warnings, {{"old", diff.old_file},
                                  {"new", diff.new_file},
                                  {"totals", changes(diff.totals, "name")},
                                  {"kernels", changes(diff.kernels, "name")},
                                  {"causes", changes(diff.causes, "cause")},
                                  {"where", changes(diff.places, "cause")}});
}

std::string to_json(const std::vector<sources::Metric>& metrics, double seconds, bool is_total,
                    const Warnings& warnings) {
  const Json row = {{"version", kVersion},
                    {"warnings", warnings},
                    {"seconds", seconds},
                    {"is_total", is_total},
                    {"metrics", list(metrics, metric_json)}};
  return row.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::string to_json(const analysis::MemoryReport& report) {
  const analysis::MemoryOptions& options = report.options;
  const auto tree_row_json = [](const analysis::MemoryRow& row) {
    Json object = memory_row_json(row);
    object["depth"] = row.depth;
    return object;
  };
  const auto memory_event_json = [&](const analysis::MemoryEvent& event) {
    Json object = {{"name", event.name},
                   {"samples", event.samples},
                   {"by_latency", event.by_latency},
                   {"types", list(event.types, memory_row_json)}};
    if (options.tree) object["tree"] = list(event.tree, tree_row_json);
    if (!options.keys.empty() || options.interval != 0) {
      object["rows"] =
          list(event.breakdown, [&](const auto& row) { return breakdown_row_json(options, row); });
    }
    return object;
  };
  return document(report.warnings, {{"map", report.map_source},
                                    {"events", list(report.events, memory_event_json)},
                                    {"losses", list(report.losses, loss_json)}});
}

std::string to_json(const analysis::Info& info) {
  return document(info.warnings, {{"form", info.form},
                                  {"host", or_null(info.host)},
                                  {"kernel", or_null(info.kernel)},
                                  {"arch", or_null(info.arch)},
                                  {"perf_version", or_null(info.perf_version)},
                                  {"command_line", info.command_line},
                                  {"duration_ns", or_null(info.duration)},
                                  {"simulated", info.simulated},
                                  {"samples", info.samples},
                                  {"lost", info.lost},
                                  {"events", list(info.events, event_json)},
                                  {"side_events", list(info.side_events, event_json)},
                                  {"losses", list(info.losses, loss_json)}});
}

}  // namespace weave::output
