#include "timeline/counters.h"

#include <cmath>

#include "catalog/amd_events.h"
#include "timeline/recording.h"
#include "uapi/weave_schema.h"

namespace weave::timeline {
namespace {

using perfdata::Field;
using perfdata::Sample;
using perfdata::Tracepoint;
using Kind = CounterPoint::Kind;

// Records hold integers, and a power of ten that brings them to the series' unit.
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

// Identifies a counter of the module across its tracepoints and the perf events that sample it.
std::string counter_key(std::string_view pmu, uint64_t config, uint64_t config1) {
  return fmt::format("{} {} {}", config, config1, pmu);
}

}  // namespace

// The fields that say which counter, on which device, a tracepoint of the module is about.
struct CounterDecoders::ChannelFields {
  explicit ChannelFields(const Tracepoint& format)
      : pmu(format["pmu"]),
        id(format["counter_id"]),
        name(format["counter_name"]),
        instance(format["instance"]),
        config1(format["config1"]) {}

  Field pmu, id, name, instance, config1;
};

struct CounterDecoders::SourceFields {
  explicit SourceFields(const Tracepoint& format)
      : source(format["source"]),
        name(format["name"]),
        instance(format["instance"]),
        unit(format["unit"]),
        device(format["device"]),
        value(format["value"]),
        exponent(format["exponent"]),
        flags(format["flags"]),
        time(format["ts"]),
        since(format["since"]) {}

  Field source, name, instance, unit, device, value, exponent, flags, time, since;
};

CounterDecoders::CounterDecoders(Recording& recording, Sink& sink)
    : recording_(recording), sink_(sink) {}

CounterDecoders::~CounterDecoders() = default;

// Adds the series to the recording if it is new.
uint32_t CounterDecoders::series_id(std::string_view pmu, std::string_view name,
                                    std::string_view instance, bool gauge) {
  series_key_.assign(1, gauge ? 'g' : 'c');
  for (const std::string_view part : {pmu, name, instance})
    series_key_.append(part).push_back('\0');
  const uint32_t id = series_ids_.id(series_key_);
  if (id == recording_.series.size()) {
    recording_.series.push_back({.pmu = std::string(pmu),
                                 .name = std::string(name),
                                 .instance = std::string(instance),
                                 .gauge = gauge});
  }
  return id;
}

void CounterDecoders::count_gap(uint32_t series, std::string_view cause) {
  const Series& of = recording_.series[series];
  recording_.lose(fmt::format("{}/{}/ {}", of.pmu, of.name, of.instance), cause, 1);
}

uint32_t CounterDecoders::channel_series(const ChannelFields& fields, Bytes raw) {
  // AMD's own module writes the same tracepoint, but without the PMU and the instance.
  const std::string_view pmu = fields.pmu ? fields.pmu.text(raw) : catalog::amd::kPmu;
  std::string instance(fields.instance ? fields.instance.text(raw) : "unknown");
  const uint64_t config1 = fields.config1.number(raw);
  if (config1 != 0) instance += fmt::format(",config1={:#x}", config1);

  const size_t next_id = recording_.series.size();
  const uint32_t id = series_id(pmu, fields.name.text(raw), instance);
  if (id == next_id) traced_counters_.insert(counter_key(pmu, fields.id.number(raw), config1));
  return id;
}

Decoder CounterDecoders::module_reading(const Tracepoint& format) {
  return [this, channel = ChannelFields(format), value = format["value"], delta = format["delta"],
          time = format["ts"] ? format["ts"] : format["timestamp_ns"], flags = format["flags"],
          exponent = format["exponent"], unit = format["unit"]](const Sample& sample) {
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

Decoder CounterDecoders::module_gap(const Tracepoint& format) {
  return [this, channel = ChannelFields(format), start = format["ts"], noticed = format["emit_ts"],
          cause = format["cause"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    const uint32_t id = channel_series(channel, raw);
    count_gap(id, gap_cause(cause.number(raw)));
    // A gap has no start of its own if no reading came before it.
    const uint64_t time = start.number(raw) != 0 ? start.number(raw) : noticed.number(raw);
    sink_.counter_point({.time = time, .series = id, .kind = Kind::kGap});
  };
}

// A device may be renamed, so its series is keyed by its number, and takes its latest name.
uint32_t CounterDecoders::source_series(const SourceFields& fields, Bytes raw) {
  const uint64_t flags = fields.flags.number(raw);
  const uint32_t device = fields.device.u32(raw);
  const uint32_t id = series_id(fields.source.text(raw), fields.name.text(raw),
                                std::to_string(device), (flags & WEAVE_SAMPLE_GAUGE) != 0);
  Series& series = recording_.series[id];
  const uint64_t time = fields.time.number(raw);
  if (uint64_t& named_at = named_at_[{id, 0}]; time >= named_at) {
    named_at = time;
    series.instance = fields.instance.text(raw);
    series.unit = fields.unit.text(raw);
    series.device = device;
    series.of_process = (flags & WEAVE_SAMPLE_PROCESS) != 0;
  }
  if ((flags & WEAVE_SAMPLE_SIMULATED) != 0) series.simulated = recording_.simulated = true;
  return id;
}

void CounterDecoders::add_source_reading(const SourceFields& fields, Bytes raw) {
  const uint64_t time = fields.time.number(raw);
  if (fields.source.text(raw) == WEAVE_RECORDER_SOURCE) {
    is_recording_[time] = fields.value.number(raw) != 0;
    return;
  }
  const uint32_t id = source_series(fields, raw);
  const uint64_t flags = fields.flags.number(raw);
  const uint64_t since = fields.since.number(raw);

  // After a failure or a reset, nothing is known from the last good reading on.
  if ((flags & (WEAVE_SAMPLE_FAILED | WEAVE_SAMPLE_RESET)) != 0) {
    count_gap(id, (flags & WEAVE_SAMPLE_RESET) != 0 ? gap_cause(WEAVE_GAP_RESET)
                                                    : "gap: it could not be read");
    sink_.counter_point(
        {.time = since != 0 ? since : time, .series = id, .kind = Kind::kGap, .since = since});
  }
  if ((flags & WEAVE_SAMPLE_FAILED) != 0) return;
  const bool is_baseline = (flags & WEAVE_SAMPLE_BASELINE) != 0;
  sink_.counter_point({.value = scaled(fields.value.number(raw), fields.exponent, raw),
                       .time = time,
                       .series = id,
                       .kind = is_baseline ? Kind::kBaseline : Kind::kReading,
                       .since = is_baseline ? 0 : since});
}

Decoder CounterDecoders::source_reading(const Tracepoint& format) {
  return [this, fields = SourceFields(format)](const Sample& sample) {
    add_source_reading(fields, sample.raw);
  };
}

Decoder CounterDecoders::user_counter(const Tracepoint& format) {
  return [this, name = format["name"], instance = format["instance"], unit = format["unit"],
          kind = format["kind"], value = format["value"], exponent = format["exponent"],
          time = format["ts"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    const bool gauge = kind.number(raw) == WEAVE_KIND_GAUGE;
    const std::string_view given = instance.text(raw);
    const uint32_t id =
        series_id("", name.text(raw),
                  given.empty() ? fmt::format("pid {}", sample.pid) : std::string(given), gauge);
    recording_.series[id].unit = unit.text(raw);
    const long double amount = scaled(static_cast<int64_t>(value.number(raw)), exponent, raw);
    sink_.counter_point({.value = amount,
                         .increase = amount,
                         .time = time.number(raw),
                         .series = id,
                         .kind = gauge ? Kind::kReading : Kind::kIncrease});
  };
}

void CounterDecoders::add_pmu_increase(const perfdata::Event& event, uint64_t perf_time,
                                       uint64_t increase) {
  uint64_t& first_time = first_pmu_times_[{event.index, 0}];
  if (first_time == 0 || perf_time < first_time) first_time = perf_time;
  pmu_increases_.add({perf_time, increase, static_cast<uint32_t>(event.index)});
}

void CounterDecoders::add_pmu_sample(const perfdata::Event& event, const Sample& sample) {
  add_pmu_increase(event, sample.time, sample.period);
}

void CounterDecoders::add_group_value(const perfdata::Event& event, uint64_t id, uint64_t total,
                                      uint64_t time) {
  uint64_t& previous = group_totals_[{id, 0}];
  if (total <= previous) return;
  add_pmu_increase(event, time, total - previous);
  previous = total;
}

uint32_t CounterDecoders::pmu_series(const perfdata::Metadata& meta, const perfdata::Event& event) {
  const std::string pmu = meta.pmu_of(event);
  const perf_event_attr& attr = event.attr;
  const auto* amd_event =
      pmu == catalog::amd::kPmu ? catalog::amd::find_event(attr.config) : nullptr;
  std::string instance =
      attr.config2 == 0 ? "sampled" : fmt::format("sampled,devices={:#x}", attr.config2);
  if (attr.config1 != 0) instance += fmt::format(",config1={:#x}", attr.config1);

  // An event that perf was given twice would count double in one series, so it gets another.
  const size_t next_id = recording_.series.size();
  const std::string name = amd_event != nullptr ? amd_event->name : meta.name_of(event);
  uint32_t id = series_id(pmu, name, instance);
  if (id != next_id) id = series_id(pmu, name, fmt::format("{},event={}", instance, event.index));

  Series& series = recording_.series[id];
  series.unit = amd_event != nullptr ? amd_event->unit : "";
  series.simulated = is_simulated_pmu(meta, pmu);
  return id;
}

// The samples of a PMU become a series only if no tracepoint reported the same counter. A counter
// must not appear twice, and the tracepoints are better, because they keep devices apart.
void CounterDecoders::add_pmu_points(const perfdata::Metadata& meta) {
  // Series are numbered in the order of the times of their first samples.
  std::multimap<uint64_t, uint64_t> events_by_time;
  for (const auto& [key, first_time] : first_pmu_times_.entries())
    events_by_time.emplace(first_time, key.first);

  const size_t series_before = recording_.series.size();
  std::vector<std::optional<uint32_t>> series_of_event(meta.events().size());
  for (const auto& [first_time, index] : events_by_time) {
    const perfdata::Event& event = meta.events()[index];
    const std::string key = counter_key(meta.pmu_of(event), event.attr.config, event.attr.config1);
    if (!traced_counters_.contains(key)) series_of_event[index] = pmu_series(meta, event);
  }
  if (recording_.series.size() == series_before) return;

  pmu_increases_.drain([&](const PmuIncrease& sample) {
    const std::optional<uint32_t> series = series_of_event[sample.event];
    if (!series) return;
    sink_.counter_point({.increase = static_cast<long double>(sample.increase),
                         .time = recording_.clock.to_boottime(sample.perf_time),
                         .series = *series,
                         .kind = Kind::kIncrease});
  });
  recording_.warnings.emplace_back(
      "counters marked 'sampled' are known from their samples alone, which show neither single "
      "devices nor gaps. Add -e 'amdgpu_pmu:*' -e 'weave:*' and -a to the recording.");
}

void CounterDecoders::add_pauses() {
  std::vector<Pause>& pauses = recording_.pauses;
  uint64_t paused_ns = 0;
  for (const auto& [time, is_recording] : is_recording_) {
    if (!is_recording) {
      pauses.push_back({time, std::nullopt});
    } else if (!pauses.empty() && !pauses.back().end) {
      pauses.back().end = time;
      paused_ns += time - pauses.back().start;
    }
  }
  if (paused_ns == 0) return;
  recording_.warnings.push_back(fmt::format(
      "the recording was paused for {:.3f} s. Counters leave that time out; to devices it is idle, "
      "for an unknown cause.",
      static_cast<double>(paused_ns) / 1e9));
}

void CounterDecoders::finish(const perfdata::Metadata& meta) {
  add_pauses();
  add_pmu_points(meta);
}

}  // namespace weave::timeline
