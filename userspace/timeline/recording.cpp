// Sends each of a recording's samples the way that its event calls for.
#include "timeline/recording.h"

#include "timeline/counters.h"
#include "timeline/import.h"
#include "timeline/repeats.h"
#include "timeline/scheduling.h"
#include "uapi/weave_schema.h"

namespace weave::timeline {
namespace {

using perfdata::Event;
using perfdata::Record;
using perfdata::Sample;

class Router {
 public:
  Router(const perfdata::Metadata& meta, const perfdata::SideFile& side, Recording& recording,
         Sink& sink)
      : meta_(meta),
        side_(side),
        recording_(recording),
        sink_(sink),
        counters_(recording, sink),
        streams_(recording, counters_, sink),
        scheduling_(meta, recording, sink) {}

  bool is_repeat(const Event& event, const Sample& sample) {
    const Route& route = route_of(event);
    if (route.kind == Route::kCounter) return repeats_.is_counter_repeat(event, sample);
    const uint64_t emitted = route.emit_time.number(sample.raw);
    if (emitted == 0) return false;
    recording_.clock.add_pair(sample.time, emitted);
    return repeats_.is_repeat(event, sample, emitted);
  }

  bool take(const Record& record, const Event& event, const Sample& sample) {
    const Route& route = route_of(event);
    sink_.enter_sample(record, event);
    scheduling_.note_time(sample.cpu, sample.time);
    if (route.decoder) {
      if (sample.raw.size() < route.raw_size) return false;
      route.decoder(sample);
    } else if (route.kind == Route::kCounter) {
      counters_.add_pmu_sample(event, sample);
    } else if (route.kind == Route::kCpu) {
      sink_.thread_event({ThreadEvent::Kind::kSample, sample.time, sample.pid, sample.tid,
                          sample.period, &sample});
    } else if (route.kind == Route::kNoFormat) {
      ++undecoded_;
    }
    if (!sample.read.empty()) take_group_values(event, sample);
    return true;
  }

  void take_other(const Record& record) { scheduling_.take(record); }

  void take_side_records() {
    side_.for_each_wakeup([&](const side::Wakeup& wakeup) { sink_.outside_wakeup(wakeup); });
    std::vector<Route> routes(WEAVE_NR_STREAMS);
    for (const auto& [id, format] : side_.record_formats) {
      if (id < routes.size())
        routes[id] = {Route::kIgnored, streams_.decoder_for(format), format.size, {}};
    }
    uint64_t malformed = 0;
    side_.for_each_record([&](uint16_t id, const Sample& sample) {
      if (id < routes.size() && routes[id].decoder && sample.raw.size() >= routes[id].raw_size) {
        routes[id].decoder(sample);
      } else {
        ++malformed;
      }
    });
    recording_.lose("the side file", "malformed records", malformed);
  }

  void finish() {
    const perf_event_attr* attr = meta_.events().empty() ? nullptr : &meta_.events().front().attr;
    const bool monotonic = attr != nullptr && attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
    if (monotonic && side_.clocks)
      recording_.clock.add_pair(side_.clocks->monotonic, side_.clocks->boottime);
    recording_.clock.settle(monotonic);
    streams_.finish();
    counters_.finish(meta_);
    recording_.lose("tracepoints", "the file lacks their formats", undecoded_);
    if (samples_simulated_pmu(meta_)) recording_.simulated = true;
  }

 private:
  struct Route {
    enum Kind { kUnseen, kIgnored, kNoFormat, kCounter, kCpu } kind = kUnseen;
    Decoder decoder;
    size_t raw_size = 0;
    perfdata::Field emit_time;
  };

  // Decided at an event's first sample, when even a pipe has told all about it.
  const Route& route_of(const Event& event) {
    if (event.index >= routes_.size()) routes_.resize(event.index + 1);
    Route& route = routes_[event.index];
    if (route.kind != Route::kUnseen) return route;

    route.kind = Route::kIgnored;
    if (event.attr.type == PERF_TYPE_TRACEPOINT) {
      if (!formats_) formats_ = perfdata::parse_tracepoints(meta_.tracing_data);
      if (formats_->empty()) formats_ = side_.formats;
      if (const auto format = formats_->find(event.attr.config); format != formats_->end()) {
        route.decoder = streams_.decoder_for(format->second);
        if (!route.decoder) route.decoder = scheduling_.decoder_for(format->second);
        route.raw_size = format->second.size;
        if (route.decoder) route.emit_time = format->second["emit_ts"];
      } else {
        route.kind = Route::kNoFormat;
      }
    } else if (is_module_pmu(meta_.pmu_of(event))) {
      route.kind = Route::kCounter;
    } else if (samples_a_cpu(event)) {
      route.kind = Route::kCpu;
    }
    return route;
  }

  // A PMU whose name a killed perf did not save may be a device's, whose samples name no culprit.
  bool samples_a_cpu(const Event& event) const {
    return (event.attr.sample_type & PERF_SAMPLE_IP) != 0 && event.index <= UINT16_MAX &&
           (event.attr.type < PERF_TYPE_MAX || !meta_.pmu_of(event).empty());
  }

  void take_group_values(const Event& leader, const Sample& sample) {
    perfdata::for_each_read_value(sample, leader.attr, [&](uint64_t id, uint64_t value) {
      const Event* member = meta_.event_of_id(id);
      // One that samples is counted by its own periods.
      if (member != nullptr && member->attr.sample_period == 0 &&
          route_of(*member).kind == Route::kCounter) {
        counters_.add_group_value(*member, id, value, sample.time);
      }
    });
  }

  const perfdata::Metadata& meta_;
  const perfdata::SideFile& side_;
  Recording& recording_;
  Sink& sink_;
  Counters counters_;
  Streams streams_;
  Scheduling scheduling_;
  Repeats repeats_;
  std::optional<std::map<uint64_t, perfdata::Tracepoint>> formats_;
  std::vector<Route> routes_;
  uint64_t undecoded_ = 0;
};

}  // namespace

void Recording::lose(std::string_view stream, std::string_view cause, uint64_t count) {
  if (count == 0) return;
  const auto [entry, is_new] =
      loss_index_.try_emplace({std::string(stream), std::string(cause)}, losses.size());
  if (is_new) losses.push_back({entry->first.first, entry->first.second, 0});
  losses[entry->second].count += count;
}

Recording read_recording(perfdata::Reader& reader, const perfdata::SideFile& side, Sink& sink) {
  const perfdata::Metadata& meta = reader.meta();
  Recording recording;
  recording.absent = side.absent;
  Router router(meta, side, recording, sink);
  perfdata::Census census;
  Sample sample;
  reader.read(
      [&](const Record& record, const Event& event) {
        if (!parse_sample(record.body, event.attr, sample)) return false;
        if (router.is_repeat(event, sample)) return true;
        if (!router.take(record, event, sample)) return false;
        census.add_sample(event, sample.period);
        return true;
      },
      [&](const Record& record) {
        census.add_other(record, meta);
        router.take_other(record);
        if (auto change = parse_task_change(record, meta)) sink.task_change(*change);
      });

  router.take_side_records();
  recording.events = census.events(meta);
  census.explain(reader, recording.losses, recording.warnings);
  router.finish();
  return recording;
}

Recording read_any(const std::string& path, Sink& sink) {
  if (is_import(path)) return read_import(path, sink).recording;
  Warnings first;
  perfdata::Reader reader(perfdata::locate_recording(path, first));
  Recording recording = read_recording(reader, take_side_file(reader, first), sink);
  recording.warnings.insert(recording.warnings.begin(), first.begin(), first.end());
  return recording;
}

}  // namespace weave::timeline
