// Writes a trace for the Perfetto UI. Each thread has tracks for its API calls and ranges, and each
// device has tracks for its queues and its idle time. An arrow leads from each launch to its GPU
// slice. Counters, CPU samples and the times at which data is missing come after those.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "analysis/counter_intervals.h"
#include "base/flat_map.h"
#include "base/progress.h"
#include "base/spill_sorter.h"
#include "export/files.h"
#include "export/perfetto_writer.h"
#include "report/findings.h"

namespace weave::exporters {
namespace {

using timeline::GpuSlice;
using timeline::ThreadSlice;
using TrackId = PerfettoWriter::TrackId;
using NameId = PerfettoWriter::NameId;

// Perfetto requires the slices on one track to nest, but ours may overlap in any way. So they are
// spread over sibling tracks of one name: each slice goes on the first track where it fits, and a
// track is added when none has room. The slices must come in the order of their starts.
class SiblingTracks {
 public:
  // Whether a slice that lies within another may go on the same track, as its child.
  enum class Nesting { kAllowed, kForbidden };

  SiblingTracks() = default;
  // If `first_track` is given, it is filled before any new track is made.
  SiblingTracks(std::string name, TrackId parent, Nesting nesting, TrackId first_track = 0)
      : name_(std::move(name)), parent_(parent), nesting_(nesting) {
    if (first_track != 0) tracks_.push_back({.id = first_track});
  }

  bool is_set_up() const { return parent_ != 0; }

  void add(PerfettoWriter& writer, timeline::Interval time, NameId name,
           const PerfettoWriter::Flows& flows = {}) {
    Track& track = track_with_room(writer, time);
    writer.begin_slice(track.id, time.start, name, flows);
    track.open_ends.push_back(time.end);
  }

  void finish(PerfettoWriter& writer) {
    for (Track& track : tracks_) end_slices_until(writer, track, UINT64_MAX);
  }

 private:
  struct Track {
    TrackId id;
    std::vector<uint64_t> open_ends = {};  // The ends of the open slices, outermost first.
  };

  static void end_slices_until(PerfettoWriter& writer, Track& track, uint64_t time) {
    while (!track.open_ends.empty() && track.open_ends.back() <= time) {
      writer.end_slice(track.id, track.open_ends.back());
      track.open_ends.pop_back();
    }
  }

  Track& track_with_room(PerfettoWriter& writer, timeline::Interval time) {
    for (Track& track : tracks_) {
      end_slices_until(writer, track, time.start);
      if (track.open_ends.empty()) return track;
      if (nesting_ == Nesting::kAllowed && time.end <= track.open_ends.back()) return track;
    }
    tracks_.push_back({.id = writer.add_track(name_, parent_)});
    return tracks_.back();
  }

  std::string name_;
  TrackId parent_ = 0;
  Nesting nesting_ = Nesting::kForbidden;
  std::vector<Track> tracks_;
};

// An arrow from an API call to a GPU slice that it launched. Both are indexes into the trace.
struct Arrow {
  uint32_t call, gpu_slice;

  bool operator<(const Arrow& other) const { return call < other.call; }
};

uint64_t flow_id_of(uint64_t gpu_slice_index) { return gpu_slice_index + 1; }

// A time at which the recording lacks data, and what is known about it.
struct MissingDataNote {
  timeline::Interval time;
  std::string text;

  bool operator<(const MissingDataNote& other) const {
    return time != other.time ? time < other.time : text < other.text;
  }
};

class PerfettoExport {
 public:
  PerfettoExport(analysis::Analyses& analyses, NewFile& file)
      : analyses_(analyses),
        trace_(analyses.trace),
        selection_(analyses.selection),
        writer_(file, trace_.stacks),
        name_ids_(trace_.names.size()),
        has_arrow_(trace_.gpu_slices.size()) {
    for (const timeline::Input& input : trace_.inputs)
      one_host_ = one_host_ && input.host == trace_.inputs[0].host;
  }

  void write() {
    Progress::begin("writing the trace");
    for (const timeline::TraceDevice& device : trace_.devices)
      device_tracks_.push_back(
          writer_.add_track(report::device_name(device, one_host_) + ": " + device.name));
    add_calls();
    add_ranges();
    add_marks();
    add_gpu_slices();
    add_idle();
    add_counters();
    add_samples();
    add_missing_data();
    writer_.flush();
  }

 private:
  // Names and tracks are written when they are first needed, so that a filter leaves out the rest.
  NameId name_id(uint32_t name) {
    if (name_ids_[name] == 0) name_ids_[name] = writer_.add_name(trace_.names.text(name));
    return name_ids_[name];
  }

  TrackId process_track(uint32_t pid) {
    TrackId& track = process_tracks_[{pid, 0}];
    if (track == 0) track = writer_.add_process_track(pid, task_name(pid));
    return track;
  }

  TrackId thread_track(uint32_t pid, uint32_t tid) {
    TrackId& track = thread_tracks_[{pid, tid}];
    if (track == 0) {
      process_track(pid);
      track = writer_.add_thread_track(pid, tid, task_name(tid));
    }
    return track;
  }

  std::string_view task_name(uint32_t id) const {
    const auto found = trace_.thread_names.find(id);
    return found != trace_.thread_names.end() ? found->second : std::string_view();
  }

  // A GPU slice gets an arrow if both it and its launch are selected. Perfetto takes the earlier
  // slice to be the source of a flow, so one that seems to start before its launch gets none.
  void find_arrows(SpillSorter<Arrow>& arrows) {
    for (uint32_t i = 0; i < trace_.gpu_slices.size(); ++i) {
      const GpuSlice& slice = trace_.gpu_slices[i];
      if (!selection_.has(slice)) continue;
      const ThreadSlice* launch = trace_.launch_of(slice);
      if (launch == nullptr || launch->start > slice.start || !selection_.has(*launch)) continue;
      has_arrow_[i] = true;
      arrows.add({.call = static_cast<uint32_t>(launch - trace_.calls.data()), .gpu_slice = i});
    }
  }

  // The calls are sorted by thread, so only one thread's tracks are open at a time. The arrows are
  // sorted by call, so one pass over both lists finds the arrows of each call.
  void add_calls() {
    SpillSorter<Arrow> sorter;
    find_arrows(sorter);
    const std::span<const Arrow> arrows = sorter.sorted();
    auto arrow = arrows.begin();
    std::vector<uint64_t> flow_ids;
    SiblingTracks tracks;
    uint32_t tid = 0;
    for (const ThreadSlice& call : trace_.calls) {
      if (!selection_.has(call)) continue;
      if (call.tid != tid || !tracks.is_set_up()) {
        tracks.finish(writer_);
        tid = call.tid;
        const TrackId thread = thread_track(call.pid, tid);
        tracks = SiblingTracks(fmt::format("calls of {}", trace_.local_id(tid)),
                               process_track(call.pid), SiblingTracks::Nesting::kAllowed, thread);
      }
      flow_ids.clear();
      for (; arrow != arrows.end() && &trace_.calls[arrow->call] == &call; ++arrow)
        flow_ids.push_back(flow_id_of(arrow->gpu_slice));
      tracks.add(writer_, {call.start, call.end}, name_id(call.name), {.starting = flow_ids});
    }
    tracks.finish(writer_);
  }

  // The ranges are sorted by thread too. One that began before the selected time is still shown.
  void add_ranges() {
    FlatMap<SiblingTracks> by_thread;
    for (const ThreadSlice& range : trace_.ranges) {
      if (!selection_.has_process(range.pid) || !is_in_view(range.start, {range.start, range.end}))
        continue;
      SiblingTracks& tracks = by_thread[{range.tid, 0}];
      if (!tracks.is_set_up())
        tracks = SiblingTracks(fmt::format("ranges of {}", trace_.local_id(range.tid)),
                               process_track(range.pid), SiblingTracks::Nesting::kAllowed);
      tracks.add(writer_, {range.start, range.end}, name_id(range.name));
    }
    finish_all(by_thread);
  }

  void add_marks() {
    for (const ThreadSlice& mark : trace_.marks) {
      if (!selection_.has(mark)) continue;
      const NameId name = name_id(mark.name);
      writer_.add_instant(thread_track(mark.pid, mark.tid), mark.start, name);
    }
  }

  // This must come after add_calls(), which fills has_arrow_.
  void add_gpu_slices() {
    FlatMap<SiblingTracks> by_queue;
    for (uint64_t i = 0; i < trace_.gpu_slices.size(); ++i) {
      const GpuSlice& slice = trace_.gpu_slices[i];
      // A slice with an arrow is known to be selected, and that is the quicker test.
      if (!has_arrow_[i] && !selection_.has(slice)) continue;
      const uint32_t device = trace_.device_of(slice);
      SiblingTracks& tracks = by_queue[{uint64_t{device} << 32 | slice.pid, slice.queue}];
      if (!tracks.is_set_up())
        tracks =
            SiblingTracks(fmt::format("queue {} of {}", slice.queue, trace_.local_id(slice.pid)),
                          device_tracks_[device], SiblingTracks::Nesting::kForbidden);
      const uint64_t flow_id = flow_id_of(i);
      tracks.add(writer_, {slice.start, slice.end}, name_id(trace_.name_of(slice)),
                 {.ending = std::span(&flow_id, has_arrow_[i] ? 1 : 0)});
    }
    finish_all(by_queue);
  }

  void finish_all(FlatMap<SiblingTracks>& all) {
    for (const auto& [key, tracks] : all.entries()) all[key].finish(writer_);
  }

  // Returns a name such as "api_call cudaMalloc in train_step".
  std::string idle_name(const analysis::IdleSlice& slice) const {
    std::string name = key_of(slice.cause);
    if (slice.call != analysis::kNoName) name += " " + trace_.names.text(slice.call);
    if (analyses_.where_id(slice) != 0) name += " in " + analyses_.where_name(slice);
    return name;
  }

  // The idle slices of a device never overlap, so one track is enough for each.
  void add_idle() {
    std::vector<TrackId> idle_tracks(device_tracks_.size());
    FlatMap<NameId> names;
    analyses_.gaps.for_each([&](const analysis::IdleGap& gap) {
      TrackId& track = idle_tracks[gap.device];
      if (track == 0) track = writer_.add_track("idle", device_tracks_[gap.device]);
      for (const analysis::IdleSlice& slice : gap.slices) {
        const uint32_t where = analyses_.where_id(slice);
        NameId& name =
            names[{uint64_t{where} << 8 | static_cast<uint64_t>(slice.cause), slice.call}];
        if (name == 0) name = writer_.add_name(idle_name(slice));
        writer_.begin_slice(track, slice.start, name, {});
        writer_.end_slice(track, slice.end);
      }
    });
  }

  // The counters of one source, on one host, are grouped under one track.
  void add_counters() {
    std::map<std::string, TrackId> group_tracks;
    for (uint32_t id = 0; id < trace_.series.size(); ++id) {
      const timeline::Series& series = trace_.series[id];
      if (!selection_.has_series(series) || is_unused_device_counter(id)) continue;
      std::string group = series.pmu.empty() ? "counters of the program" : series.pmu;
      if (!one_host_) group += " of " + series.host;
      TrackId& group_track = group_tracks[group];
      if (group_track == 0) group_track = writer_.add_track(group);
      add_counter_values(id, add_counter_track(series, group_track));
    }
  }

  // A host has many disks and interfaces whose counters never rise, and they are left out.
  bool is_unused_device_counter(uint32_t id) const {
    const timeline::Series& series = trace_.series[id];
    if (series.gauge || !series.device) return false;
    bool rose = false;
    analysis::for_each_counter_interval(trace_, id, [&](const analysis::CounterInterval& interval) {
      rose = rose || interval.amount != 0;
    });
    return !rose;
  }

  // A gauge is shown as its level. One of the program's own counters is shown as its running total,
  // and any other counter as a rate.
  static bool is_running_total(const timeline::Series& series) {
    return !series.gauge && series.pmu.empty();
  }
  static bool is_rate(const timeline::Series& series) {
    return !series.gauge && !series.pmu.empty();
  }

  TrackId add_counter_track(const timeline::Series& series, TrackId parent) {
    const std::string unit = is_rate(series) ? series.unit + "/s" : series.unit;
    std::string name = series.name + " " + series.instance;
    if (series.of_process) name += fmt::format(" {}", series.device.value_or(0));
    if (series.simulated) name += " (simulated)";
    // Perfetto's tables keep only the few units that it knows, so the name repeats the unit.
    if (!unit.empty()) name += " [" + unit + "]";
    return writer_.add_counter_track(name, unit, parent);
  }

  // In Perfetto a value holds from its time onwards. So a level or a rate is written at the start
  // of its interval, and a running total at the end. A value that repeats the last is left out.
  void add_counter_values(uint32_t id, TrackId track) {
    const timeline::Series& series = trace_.series[id];
    long double total = 0;
    std::optional<double> last_value;
    analysis::for_each_counter_interval(trace_, id, [&](const analysis::CounterInterval& interval) {
      total += interval.amount;
      const uint64_t length = interval.end - interval.start;
      if (length == 0 && !series.pmu.empty()) return;
      const uint64_t time = is_running_total(series) ? interval.end : interval.start;
      if (!is_in_view(time, {interval.start, interval.end})) return;
      const auto value = static_cast<double>(is_running_total(series) ? total
                                             : is_rate(series) ? interval.amount * 1e9 / length
                                                               : interval.amount);
      if (value != last_value) writer_.add_counter_value(track, time, value);
      last_value = value;
    });
  }

  // Whether the instant at which something is written, or any part of its extent, is selected.
  bool is_in_view(uint64_t time, timeline::Interval extent) const {
    return selection_.has_time(time) || selection_.overlap(extent.start, extent.end) != 0;
  }

  // Perfetto counts every sample alike, so only those that stand for CPU time are written.
  void add_samples() {
    for (const timeline::CpuSample& sample : trace_.samples) {
      const bool is_idle_task = sample.tid == 0;
      if (is_idle_task || sample.stack == symbols::kNoStack) continue;
      if (trace_.events[sample.event].sample_ns == 0) continue;
      if (!selection_.has_process(sample.pid) || !selection_.has_time(sample.time)) continue;
      thread_track(sample.pid, sample.tid);  // This gives the thread its name.
      writer_.add_sample(sample.time, sample.pid, sample.tid, sample.stack);
    }
  }

  std::multiset<MissingDataNote> missing_data_notes() const {
    std::multiset<MissingDataNote> notes;
    const auto add = [&](uint64_t start, uint64_t end, std::string text) {
      notes.insert({.time = {start, end}, .text = std::move(text)});
    };
    for (const timeline::Interval& time : trace_.lost_times)
      add(time.start, time.end, "records were lost");
    for (const timeline::Pause& pause : trace_.pauses)
      add(pause.start, std::max(pause.start, pause.end.value_or(trace_.extent.end)), "paused");
    for (const timeline::CounterPoint& point : trace_.points) {
      if (point.kind != timeline::CounterPoint::Kind::kGap) continue;
      const timeline::Series& series = trace_.series[point.series];
      add(point.time, point.time, fmt::format("gap in {} {}", series.name, series.instance));
    }
    // The total of each loss has no time of its own, so it goes at the end of the trace.
    for (const perfdata::Loss& loss : trace_.losses) {
      add(trace_.extent.end, trace_.extent.end,
          fmt::format("in all, {} of {}: {}", loss.count, loss.stream, loss.cause));
    }
    return notes;
  }

  void add_missing_data() {
    const std::multiset<MissingDataNote> notes = missing_data_notes();
    if (notes.empty()) return;
    SiblingTracks tracks("lost", writer_.add_track("Missing data"),
                         SiblingTracks::Nesting::kForbidden);
    for (const MissingDataNote& note : notes)
      tracks.add(writer_, note.time, writer_.add_name(note.text));
    tracks.finish(writer_);
  }

  analysis::Analyses& analyses_;
  const timeline::Trace& trace_;
  const analysis::Selection& selection_;
  PerfettoWriter writer_;
  bool one_host_ = true;
  std::vector<NameId> name_ids_;  // It is indexed like Trace::names.
  std::vector<bool> has_arrow_;   // It is indexed like Trace::gpu_slices.
  std::vector<TrackId> device_tracks_;
  FlatMap<TrackId> process_tracks_, thread_tracks_;
};

}  // namespace

void write_perfetto(analysis::Analyses& analyses, NewFile& file) {
  PerfettoExport(analyses, file).write();
}

}  // namespace weave::exporters
