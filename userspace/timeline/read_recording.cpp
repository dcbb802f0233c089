#include "timeline/read_recording.h"

#include "base/schema.h"
#include "perfdata/group_samples.h"
#include "perfdata/side_paths.h"
#include "perfdata/tasks.h"
#include "timeline/counters.h"
#include "timeline/module_pmus.h"
#include "timeline/repeats.h"
#include "timeline/scheduling.h"
#include "timeline/streams.h"
#include "uapi/weave_schema.h"

namespace weave::timeline {
namespace {

using perfdata::Event;
using perfdata::Record;
using perfdata::Sample;

// Sends each sample to the decoder that its event calls for.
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

  // This also gives the clock its pair of readings, which a repeat holds just as well.
  bool is_repeat(const Event& event, const Sample& sample) {
    const Route& route = route_of(event);
    if (route.kind == Route::kCounter) return repeats_.is_counter_repeat(event, sample);
    const uint64_t emitted = route.emit_time.number(sample.raw);
    if (emitted == 0) return false;
    recording_.clock.add_pair(sample.time, emitted);
    return !perfdata::is_written_by_recorder(event.attr) &&
           repeats_.is_repeat(event, sample, emitted);
  }

  // Returns false if the sample is malformed.
  bool add_sample(const Record& record, const Event& event, const Sample& sample) {
    const Route& route = route_of(event);
    sink_.begin_sample(record, event);
    // What the recorder wrote itself did not pass through a CPU's ring.
    if (route.kind != Route::kDecoded || !perfdata::is_written_by_recorder(event.attr))
      scheduling_.note_time(sample.cpu, sample.time);
    if (event.attr.write_backward) {
      oldest_kept_ = std::min(oldest_kept_, sample.time);
      newest_kept_ = std::max(newest_kept_, sample.time);
    }
    if (route.kind == Route::kDecoded) {
      if (sample.raw.size() < route.min_raw_size) return false;
      route.decoder(sample);
    } else if (route.kind == Route::kCounter) {
      counters_.add_pmu_sample(event, sample);
    } else if (route.kind == Route::kNoFormat) {
      ++undecoded_;
    }
    if (!sample.read.empty()) add_group_values(event, sample);
    return true;
  }

  // Follows add_sample(), for the record's own event or for each member of its group.
  void add_cpu_sample(const Event& event, const Sample& sample, uint64_t period) {
    if (route_of(event).kind != Route::kCpu) return;
    sink_.cpu_sample({.time = sample.time,
                      .pid = sample.pid,
                      .tid = sample.tid,
                      .period = period,
                      .sample = &sample,
                      .event = static_cast<uint16_t>(event.index)});
  }

  void add_other(const Record& record) { scheduling_.add_record(record); }

  void add_side_records() {
    load_formats();
    std::vector<Route> routes(WEAVE_NR_STREAMS);
    for (const auto& [id, format] : side_.record_formats) {
      if (id < routes.size())
        routes[id] = {.decoder = streams_.decoder_for(format), .min_raw_size = format.size};
    }
    uint64_t malformed = 0;
    side_.for_each_record([&](uint16_t id, const Sample& sample) {
      // A stream that no analysis reads has a format and no decoder.
      const bool has_decoder = id < routes.size() && routes[id].decoder;
      if (has_decoder && sample.raw.size() >= routes[id].min_raw_size) {
        routes[id].decoder(sample);
      } else if (has_decoder || !side_.record_formats.contains(id)) {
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
    // A dump may end while the job is inside a range.
    const auto& dump = side_.dump_window;
    if (!dump || dump->cause == perfdata::DumpCause::kEnd) streams_.finish();
    counters_.finish(meta_);
    recording_.lose("tracepoints", "the file lacks their formats", undecoded_);
    if (oldest_kept_ <= newest_kept_) {
      recording_.warnings.push_back(fmt::format(
          "this was recorded with --overwrite, which keeps only what fits in perf's rings: at most "
          "the last {:.3f} s. Whatever came earlier was dropped without being counted.",
          static_cast<double>(newest_kept_ - oldest_kept_) / 1e9));
    }
    if (samples_simulated_pmu(meta_)) recording_.simulated = true;
  }

 private:
  // What is done with the samples of one event.
  struct Route {
    enum Kind {
      kUndecided,
      kIgnored,
      kDecoded,
      kNoFormat,  // It is a tracepoint whose format the file lacks.
      kCounter,
      kCpu,
    };

    Kind kind = kUndecided;
    Decoder decoder = {};
    size_t min_raw_size = 0;
    perfdata::Field emit_time = {};  // Only our own tracepoints have it.
  };

  // A route is decided at the event's first sample. By then, even a pipe has described the event.
  const Route& route_of(const Event& event) {
    if (event.index >= routes_.size() || routes_[event.index].kind == Route::kUndecided)
      decide_route(event);
    return routes_[event.index];
  }

  // It is kept out of route_of(), which every sample passes, so that that is inlined.
  [[gnu::noinline]] void decide_route(const Event& event) {
    if (event.index >= routes_.size()) routes_.resize(event.index + 1);
    routes_[event.index] = choose_route(event);
  }

  Route choose_route(const Event& event) {
    if (event.attr.type == PERF_TYPE_TRACEPOINT) return choose_tracepoint_route(event);
    if (is_module_pmu(meta_.pmu_of(event))) return {.kind = Route::kCounter};
    return {.kind = samples_a_cpu(event) ? Route::kCpu : Route::kIgnored};
  }

  const std::map<uint64_t, perfdata::Tracepoint>& load_formats() {
    if (formats_) return *formats_;
    formats_ = perfdata::parse_tracepoints(meta_.tracing_data);
    // An unfinished recording has no formats, but the side file has a copy of them.
    if (formats_->empty()) formats_ = side_.formats;
    if (defines_stacks_of_calls(*formats_)) streams_.expect_stack_definitions();
    return *formats_;
  }

  // The recorder may define stacks of its own, while perf records the calls without theirs.
  bool defines_stacks_of_calls(const std::map<uint64_t, perfdata::Tracepoint>& formats) const {
    bool perf_has_calls = false, recorder_has_stacks = false;
    for (const Event& event : meta_.events()) {
      const auto format = formats.find(event.attr.config);
      if (event.attr.type != PERF_TYPE_TRACEPOINT || format == formats.end()) continue;
      const bool is_perfs = !perfdata::is_written_by_recorder(event.attr);
      const bool is_stack = format->second.name.ends_with(kSchema[WEAVE_STREAM_STACK].event);
      if (is_stack && is_perfs) return true;
      recorder_has_stacks = recorder_has_stacks || is_stack;
      perf_has_calls = perf_has_calls || (is_perfs && format->second["operation_name"]);
    }
    return recorder_has_stacks && !perf_has_calls;
  }

  Route choose_tracepoint_route(const Event& event) {
    const auto& formats = load_formats();
    const auto found = formats.find(event.attr.config);
    if (found == formats.end()) return {.kind = Route::kNoFormat};

    const perfdata::Tracepoint& format = found->second;
    Decoder decoder = streams_.decoder_for(format);
    if (!decoder) decoder = scheduling_.decoder_for(format);
    if (!decoder) return {.kind = Route::kIgnored};
    return {.kind = Route::kDecoded,
            .decoder = std::move(decoder),
            .min_raw_size = format.size,
            .emit_time = format["emit_ts"]};
  }

  // A perf that was killed did not save the names of its PMUs. A PMU without a name may be a
  // device's, whose samples land on whatever code happens to be running, so it is left out. The
  // limit on the index is the size of CpuSample::event.
  bool samples_a_cpu(const Event& event) const {
    return (event.attr.sample_type & PERF_SAMPLE_IP) != 0 && event.index <= UINT16_MAX &&
           (event.attr.type < PERF_TYPE_MAX || !meta_.pmu_of(event).empty());
  }

  void add_group_values(const Event& leader, const Sample& sample) {
    perfdata::for_each_read_value(sample, leader.attr, [&](uint64_t id, uint64_t value) {
      const Event* member = meta_.event_of_id(id);
      // A member that takes samples itself is already counted by their periods.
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
  CounterDecoders counters_;
  StreamDecoders streams_;
  SchedDecoders scheduling_;
  Repeats repeats_;
  std::optional<std::map<uint64_t, perfdata::Tracepoint>> formats_;
  std::vector<Route> routes_;
  uint64_t undecoded_ = 0;
  // The times between which the samples lie that `perf record --overwrite` has kept.
  uint64_t oldest_kept_ = UINT64_MAX, newest_kept_ = 0;
};

// The wall clock minus the recording's clock, if either file says.
std::optional<uint64_t> wall_offset_of(const perfdata::Metadata& meta,
                                       const perfdata::SideFile& side) {
  if (side.clocks) return side.clocks->realtime - side.clocks->boottime;
  return meta.wall_offset;
}

}  // namespace

Recording read_recording(perfdata::Reader& reader, const perfdata::SideFile& side, Sink& sink) {
  const perfdata::Metadata& meta = reader.meta();
  sink.begin_input(meta.hostname, wall_offset_of(meta, side));
  Recording recording;
  recording.rank = side.rank;
  recording.dump_window = side.dump_window;
  recording.job_end = side.job_end;
  recording.absent = side.absent;
  recording.counted_gpus = side.counted_gpus;
  Router router(meta, side, recording, sink);
  perfdata::Census census;
  perfdata::GroupSamples groups(meta);
  Sample sample;
  reader.read(
      [&](const Record& record, const Event& event) {
        if (!parse_sample(record.body, event.attr, sample)) return false;
        if (router.is_repeat(event, sample)) {
          ++recording.repeats;
          return true;
        }
        if (!router.add_sample(record, event, sample)) return false;
        groups.for_each(event, sample, [&](const Event& member, uint64_t period) {
          census.add_sample(member, period);
          router.add_cpu_sample(member, sample, period);
        });
        return true;
      },
      [&](const Record& record) {
        census.add_other(record, meta);
        router.add_other(record);
        if (auto change = parse_task_change(record, meta)) sink.task_change(*change);
      });

  router.add_side_records();
  for (const perfdata::UnfinishedWork& work : side.unfinished_work) sink.unfinished_work(work);
  recording.host = meta.hostname;
  recording.events = census.events(meta);
  census.explain(reader, recording.losses, recording.warnings);
  router.finish();
  return recording;
}

Recording read_recording(const std::string& path, Sink& sink) {
  Warnings warnings_on_opening;
  perfdata::Reader reader(perfdata::locate_recording(path, warnings_on_opening));
  Recording recording = read_recording(reader, take_side_file(reader, warnings_on_opening), sink);
  recording.warnings.insert(recording.warnings.begin(), warnings_on_opening.begin(),
                            warnings_on_opening.end());
  return recording;
}

}  // namespace weave::timeline
