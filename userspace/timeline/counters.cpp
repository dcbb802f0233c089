#include "timeline/counters.h"

#include <cmath>

#include "sources/amd_events.h"
#include "uapi/weave_schema.h"

namespace weave::timeline {
namespace {

using perfdata::Field;
using perfdata::Sample;
using perfdata::Tracepoint;
using Kind = CounterPoint::Kind;

long double scaled(long double value, const Field& exponent, Bytes raw) {
  const auto power = static_cast<int32_t>(exponent.u32(raw));
  if (power == 0) return value;
  const long double factor = std::pow(10.0L, std::fabs(static_cast<long double>(power)));
  return power > 0 ? value * factor : value / factor;
}

const char* gap_cause(uint64_t cause) {
  switch (cause) {
    case WEAVE_GAP_EXITED:
      return "gap: the provider exited";
    case WEAVE_GAP_SILENT:
      return "gap: the provider went silent";
    case WEAVE_GAP_FAILED:
      return "gap: the provider could not read it";
    case WEAVE_GAP_RESET:
      return "gap: the counter was reset";
    default:
      return "gap";
  }
}

bool is_simulated(const perfdata::Metadata& meta, const std::string& pmu) {
  const auto caps = meta.pmu_caps.find(pmu);
  return caps != meta.pmu_caps.end() && caps->second.contains("simulated");
}

}  // namespace

bool samples_simulated_pmu(const perfdata::Metadata& meta) {
  return std::ranges::any_of(meta.events(), [&](const perfdata::Event& event) {
    return is_simulated(meta, meta.pmu_of(event));
  });
}

bool is_module_pmu(std::string_view name) {
  return name == sources::amd::kPmu || name == "nvgpu_pmu" || name.starts_with("weave_");
}

struct Counters::ChannelFields {
  explicit ChannelFields(const Tracepoint& f)
      : pmu(f["pmu"]),
        id(f["counter_id"]),
        name(f["counter_name"]),
        instance(f["instance"]),
        config1(f["config1"]) {}

  Field pmu, id, name, instance, config1;
};

uint32_t Counters::series_id(std::string_view pmu, std::string_view name, std::string_view instance,
                             bool gauge) {
  key_.assign(1, gauge ? 'g' : 'c');
  for (const std::string_view part : {pmu, name, instance}) key_.append(part).push_back('\0');
  const auto [entry, is_new] = series_ids_.try_emplace(key_, recording_.series.size());
  if (is_new) {
    recording_.series.push_back(
        {std::string(pmu), std::string(name), std::string(instance), {}, gauge});
  }
  return entry->second;
}

uint32_t Counters::channel_series(const ChannelFields& fields, Bytes raw) {
  // AMD's own module has only the first fields.
  const std::string_view pmu = fields.pmu ? fields.pmu.text(raw) : sources::amd::kPmu;
  std::string instance(fields.instance ? fields.instance.text(raw) : "unknown");
  const uint64_t config1 = fields.config1.number(raw);
  if (config1 != 0) instance += fmt::format(",config1={:#x}", config1);

  const size_t known = recording_.series.size();
  const uint32_t id = series_id(pmu, fields.name.text(raw), instance);
  if (id == known) traced_.emplace(pmu, fields.id.number(raw), config1);
  return id;
}

Decoder Counters::reading_decoder(const Tracepoint& f) {
  return [this, channel = ChannelFields(f), value = f["value"], delta = f["delta"],
          time = f["ts"] ? f["ts"] : f["timestamp_ns"], flags = f["flags"],
          exponent = f["exponent"], unit = f["unit"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    const uint32_t id = channel_series(channel, raw);
    const uint64_t bits = flags.number(raw);
    Series& series = recording_.series[id];
    series.unit = unit.text(raw);
    series.gauge = (bits & WEAVE_SAMPLE_GAUGE) != 0;
    if ((bits & WEAVE_SAMPLE_SIMULATED) != 0) series.simulated = recording_.simulated = true;
    sink_.counter_point(
        {.value = scaled(value.number(raw), exponent, raw),
         .increase = scaled(delta.number(raw), exponent, raw),
         .time = time.number(raw),
         .series = id,
         .kind = (bits & WEAVE_SAMPLE_BASELINE) != 0 ? Kind::kBaseline : Kind::kReading});
  };
}

Decoder Counters::gap_decoder(const Tracepoint& f) {
  return [this, channel = ChannelFields(f), since = f["ts"], now = f["emit_ts"],
          cause = f["cause"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    const uint32_t id = channel_series(channel, raw);
    const Series& series = recording_.series[id];
    recording_.lose(fmt::format("{}/{}/ {}", series.pmu, series.name, series.instance),
                    gap_cause(cause.number(raw)), 1);
    const uint64_t time = since.number(raw) != 0 ? since.number(raw) : now.number(raw);
    sink_.counter_point(
        {.value = 0, .increase = 0, .time = time, .series = id, .kind = Kind::kGap});
  };
}

Decoder Counters::source_decoder(const Tracepoint& f) {
  return [this, source = f["source"], name = f["name"], instance = f["instance"], unit = f["unit"],
          device = f["device"], value = f["value"], exponent = f["exponent"], flags = f["flags"],
          ts = f["ts"], since = f["since"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    const uint64_t time = ts.number(raw);
    if (source.text(raw) == WEAVE_RECORDER_SOURCE) {
      recorder_states_[time] = value.number(raw) != 0;
      return;
    }
    const auto flagged = [bits = flags.number(raw)](uint64_t flag) { return (bits & flag) != 0; };
    // By number, since a device may be renamed. It keeps its last name.
    const uint32_t id = series_id(source.text(raw), name.text(raw), std::to_string(device.u32(raw)),
                                  flagged(WEAVE_SAMPLE_GAUGE));
    Series& series = recording_.series[id];
    if (uint64_t& named_at = named_at_[id]; time >= named_at) {
      named_at = time;
      series.instance = instance.text(raw);
      series.unit = unit.text(raw);
      series.device = device.u32(raw);
      series.of_process = flagged(WEAVE_SAMPLE_PROCESS);
    }
    if (flagged(WEAVE_SAMPLE_SIMULATED)) series.simulated = recording_.simulated = true;

    const uint64_t before = since.number(raw);
    if (flagged(WEAVE_SAMPLE_FAILED | WEAVE_SAMPLE_RESET)) {
      recording_.lose(
          fmt::format("{}/{}/ {}", series.pmu, series.name, series.instance),
          flagged(WEAVE_SAMPLE_RESET) ? gap_cause(WEAVE_GAP_RESET) : "gap: it could not be read",
          1);
      sink_.counter_point({0, 0, before != 0 ? before : time, id, Kind::kGap, before});
    }
    if (flagged(WEAVE_SAMPLE_FAILED)) return;
    const bool baseline = flagged(WEAVE_SAMPLE_BASELINE);
    sink_.counter_point({scaled(value.number(raw), exponent, raw), 0, time, id,
                         baseline ? Kind::kBaseline : Kind::kReading, baseline ? 0 : before});
  };
}

void Counters::find_pauses() {
  std::vector<Pause>& pauses = recording_.pauses;
  uint64_t paused = 0;
  for (const auto& [time, recording] : recorder_states_) {
    if (!recording) pauses.push_back({time, std::nullopt});
    if (!recording || pauses.empty() || pauses.back().end) continue;
    pauses.back().end = time;
    paused += time - pauses.back().start;
  }
  if (paused == 0) return;
  recording_.warnings.push_back(fmt::format(
      "the recording was paused for {:.3f} s. Counters leave that time out; to devices it is idle, "
      "for an unknown cause.",
      static_cast<double>(paused) / 1e9));
}

Decoder Counters::user_decoder(const Tracepoint& f) {
  return [this, name = f["name"], instance = f["instance"], unit = f["unit"], kind = f["kind"],
          value = f["value"], exponent = f["exponent"], time = f["ts"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    const bool gauge = kind.number(raw) == WEAVE_KIND_GAUGE;
    const std::string_view named = instance.text(raw);
    const uint32_t id =
        series_id("", name.text(raw),
                  named.empty() ? fmt::format("pid {}", sample.pid) : std::string(named), gauge);
    recording_.series[id].unit = unit.text(raw);
    const long double amount = scaled(static_cast<int64_t>(value.number(raw)), exponent, raw);
    sink_.counter_point({.value = amount,
                         .increase = amount,
                         .time = time.number(raw),
                         .series = id,
                         .kind = gauge ? Kind::kReading : Kind::kIncrease});
  };
}

void Counters::add_pmu_sample(const perfdata::Event& event, const Sample& sample) {
  pmu_points_.add({sample.time, sample.period, static_cast<uint32_t>(event.index)});
}

void Counters::add_group_value(const perfdata::Event& event, uint64_t id, uint64_t value,
                               uint64_t time) {
  uint64_t& before = group_values_[id];
  if (value <= before) return;
  pmu_points_.add({time, value - before, static_cast<uint32_t>(event.index)});
  before = value;
}

uint32_t Counters::pmu_series(const perfdata::Metadata& meta, const perfdata::Event& event) {
  const std::string pmu = meta.pmu_of(event);
  const perf_event_attr& attr = event.attr;
  const auto* amd = pmu == sources::amd::kPmu ? sources::amd::find_event(attr.config) : nullptr;
  std::string instance =
      attr.config2 == 0 ? "sampled" : fmt::format("sampled,devices={:#x}", attr.config2);
  if (attr.config1 != 0) instance += fmt::format(",config1={:#x}", attr.config1);

  // The same event given twice would count double in one series.
  const size_t known = recording_.series.size();
  const std::string name = amd != nullptr ? amd->name : meta.name_of(event);
  uint32_t id = series_id(pmu, name, instance);
  if (id != known) id = series_id(pmu, name, fmt::format("{},event={}", instance, event.index));

  Series& series = recording_.series[id];
  series.unit = amd != nullptr ? amd->unit : "";
  series.simulated = is_simulated(meta, pmu);
  return id;
}

void Counters::finish(const perfdata::Metadata& meta) {
  find_pauses();
  std::unordered_map<uint32_t, std::optional<uint32_t>> series_of_event;
  bool any = false;
  pmu_points_.drain([&](const PmuPoint& point) {
    const auto [entry, is_new] = series_of_event.try_emplace(point.event);
    const perfdata::Event& event = meta.events()[point.event];
    if (is_new && !traced_.contains({meta.pmu_of(event), event.attr.config, event.attr.config1})) {
      entry->second = pmu_series(meta, event);
      any = true;
    }
    if (!entry->second) return;
    sink_.counter_point({.value = 0,
                         .increase = static_cast<long double>(point.increase),
                         .time = recording_.clock.to_boottime(point.time),
                         .series = *entry->second,
                         .kind = Kind::kIncrease});
  });
  if (any) {
    recording_.warnings.emplace_back(
        "counters marked 'sampled' are known from their samples alone, which show neither single "
        "devices nor gaps. Add -e 'amdgpu_pmu:*' -e 'weave:*' and -a to the recording.");
  }
}

}  // namespace weave::timeline
