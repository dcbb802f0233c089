#include "import/importer.h"

#include <deque>
#include <map>
#include <utility>

#include "base/flat_map.h"
#include "base/interner.h"
#include "import/amd.h"
#include "import/queue_check.h"
#include "import/time_bounds.h"
#include "timeline/recording.h"
#include "timeline/spill_list.h"

namespace weave::importers {
namespace {

using timeline::Emitter;
using timeline::GpuEvent;
using timeline::OperationKind;
using timeline::Sink;

// Several inputs are read at once, so each may keep only a little in memory.
template <class T>
using EventList = timeline::SpillList<T, 1 << 16>;

enum class SliceKind : uint8_t { kCall, kRange, kFunctionCall, kOperatorCall, kModuleCall };

// Where an event was read.
struct Position {
  uint64_t offset : 44;
  uint64_t file : 20;
};

struct KeptSlice {
  uint64_t start = 0, end = 0, correlation = 0;
  Position position = {};
  Emitter emitter = {};
  uint32_t tid = 0, name = 0, stack_id = 0;
  SliceKind kind = SliceKind::kCall;
};

template <class Event>
struct Kept {
  Event event;
  Position position;
};

const char* stream_of(SliceKind kind) {
  constexpr const char* kStreams[] = {"API calls", "ranges", "function calls", "operators",
                                      "modules"};
  return kStreams[static_cast<size_t>(kind)];
}

const char* stream_of(const GpuEvent& event) {
  return event.kind == OperationKind::kKernel ? "kernels" : "copies";
}

// One of the files of an input.
struct File {
  std::string path;
  const char* unit;
  TimeBounds bounds = {};
};

struct Lost {
  uint64_t count = 0;
  Position first = {};
};

}  // namespace

struct Importer::State {
  Position position_of(uint64_t offset) const { return {offset, files.size() - 1}; }
  void lose(std::string_view stream, std::string_view cause, Position position);
  bool admit(uint64_t start, uint64_t end, const char* stream, Position position, bool is_gpu_work);
  void add_slice(KeptSlice slice, std::string_view name, uint64_t offset);
  void add_slice(SliceKind kind, const timeline::Range& range, uint64_t offset);

  bool is_possible(uint64_t start, uint64_t end, const char* stream, Position position);
  Emitter owner_of(Emitter emitter, uint32_t agent) const;
  void replay_gpu_events(Sink& sink);
  void replay_slices(Sink& sink);
  void replay_thread_events(Sink& sink);
  void describe_devices(const std::string& worker);
  void describe_losses();

  timeline::Recording recording;
  std::deque<File> files;
  Interner names, series;
  symbols::Stacks stacks;
  uint64_t event_count = 0;
  FlatMap<bool> pids;
  std::string first_cut;
  uint64_t run_start = 0, run_end = UINT64_MAX;

  EventList<Kept<GpuEvent>> gpu_events;
  EventList<KeptSlice> slices;
  EventList<timeline::Sync> syncs;
  EventList<timeline::RangeBytes> range_bytes;
  EventList<Kept<timeline::CounterPoint>> points;
  EventList<Kept<timeline::SampleEvent>> samples;
  EventList<Kept<timeline::SwitchEvent>> switches;

  std::map<std::pair<Emitter, uint32_t>, timeline::DeviceIdentity> devices;
  std::map<uint32_t, uint32_t> owners;                         // A pid for each agent.
  std::map<std::pair<std::string, std::string>, Lost> losses;  // By stream and cause.
};

Importer::Importer() : state_(std::make_unique<State>()) {}
Importer::~Importer() = default;

void Importer::begin_file(const std::string& path, const char* unit) {
  state_->files.push_back({.path = path, .unit = unit});
  position_ = 0;
}

void Importer::State::lose(std::string_view stream, std::string_view cause, Position position) {
  Lost& lost = losses[{std::string(stream), std::string(cause)}];
  if (lost.count++ == 0) lost.first = position;
}

// Sets aside what is impossible whatever the other events' times are.
bool Importer::State::admit(uint64_t start, uint64_t end, const char* stream, Position position,
                            bool is_gpu_work) {
  if (start > INT64_MAX || end > INT64_MAX) {
    lose(stream, "an impossible time", position);
  } else if (end < start) {
    lose(stream, "an end before the start", position);
  } else if (end == 0 && is_gpu_work) {
    lose(stream, "never timed", position);
  } else {
    files.back().bounds.add(start, is_gpu_work);
    ++event_count;
    return true;
  }
  return false;
}

void Importer::State::add_slice(KeptSlice slice, std::string_view name, uint64_t offset) {
  slice.position = position_of(offset);
  if (!admit(slice.start, slice.end, stream_of(slice.kind), slice.position, false)) return;
  slice.name = names.id(name);
  pids[{slice.emitter.pid, 0}] = true;
  slices.add(slice);
}

void Importer::State::add_slice(SliceKind kind, const timeline::Range& range, uint64_t offset) {
  add_slice({.start = range.start,
             .end = range.end,
             .emitter = {.pid = range.pid},
             .tid = range.tid,
             .kind = kind},
            range.name, offset);
}

void Importer::add_kernel(GpuEvent event, std::string_view name) {
  event.kind = OperationKind::kKernel;
  event.kernel_id = state_->names.id(name);
  add_copy(event);
}

void Importer::add_copy(const GpuEvent& event) {
  const Position position = state_->position_of(position_);
  if (!state_->admit(event.start, event.end, stream_of(event), position, true)) return;
  if (event.emitter.pid != 0) state_->pids[{event.emitter.pid, 0}] = true;
  state_->gpu_events.add({event, position});
}

void Importer::add_call(const timeline::ApiCall& call) {
  state_->add_slice({.start = call.start,
                     .end = call.end,
                     .correlation = call.correlation,
                     .emitter = call.emitter,
                     .tid = call.tid,
                     .stack_id = call.stack_id},
                    call.name, position_);
}

void Importer::add_sync(const timeline::Sync& sync) { state_->syncs.add(sync); }
void Importer::add_range_bytes(const timeline::RangeBytes& size) { state_->range_bytes.add(size); }

void Importer::add_range(const timeline::Range& range) {
  state_->add_slice(SliceKind::kRange, range, position_);
}

void Importer::add_function_call(const timeline::Range& call) {
  state_->add_slice(SliceKind::kFunctionCall, call, position_);
}

void Importer::add_operator_call(const timeline::Range& call) {
  state_->add_slice(SliceKind::kOperatorCall, call, position_);
}

void Importer::add_module_call(const timeline::Range& call) {
  state_->add_slice(SliceKind::kModuleCall, call, position_);
}

void Importer::add_counter_value(std::string_view name, const GpuEvent& dispatch, double value) {
  using Kind = timeline::CounterPoint::Kind;
  std::vector<timeline::Series>& all = state_->recording.series;
  const std::string instance = fmt::format("agent {}", dispatch.agent);
  const uint32_t series = state_->series.id(fmt::format("{} {}", instance, name));
  if (series == all.size()) {
    all.push_back({.pmu = "rocprofv3",
                   .name = std::string(name),
                   .instance = instance,
                   .gauge = !is_amd_total(name),
                   .per_dispatch = true});
  }
  const bool is_gauge = all[series].gauge;
  state_->points.add({{.value = is_gauge ? value : 0,
                       .increase = is_gauge ? 0 : value,
                       .time = dispatch.end,
                       .series = series,
                       .kind = is_gauge ? Kind::kReading : Kind::kIncrease,
                       .since = dispatch.start},
                      state_->position_of(position_)});
}

symbols::Stacks& Importer::stacks() { return state_->stacks; }

void Importer::add_sample(const timeline::SampleEvent& sample) {
  const Position position = state_->position_of(position_);
  if (state_->admit(sample.time, sample.time, "CPU samples", position, false))
    state_->samples.add({sample, position});
}

void Importer::add_switch(const timeline::SwitchEvent& change) {
  const Position position = state_->position_of(position_);
  if (state_->admit(change.time, change.time, "context switches", position, false))
    state_->switches.add({change, position});
}

void Importer::name_thread(uint32_t tid, std::string_view name) {
  state_->recording.thread_names[tid] = name;
}

void Importer::add_device(Emitter emitter, uint32_t agent, std::string_view identity,
                          std::string_view name) {
  state_->devices[{emitter, agent}] = {std::string(identity), std::string(name)};
}

void Importer::set_owner(uint32_t agent, uint32_t pid) { state_->owners[agent] = pid; }

void Importer::begin_run_at(uint64_t time) { state_->run_start = time; }
void Importer::end_run_at(uint64_t time) { state_->run_end = time; }

void Importer::count_lost(std::string_view stream, std::string_view cause) {
  state_->lose(stream, cause, state_->position_of(position_));
}

void Importer::note_cut(const std::string& how) {
  const std::string message = state_->files.back().path + " " + how;
  if (state_->first_cut.empty()) state_->first_cut = message;
  warn(message + ". Its other events were read.");
}

void Importer::warn(const std::string& warning) { state_->recording.warnings.push_back(warning); }

Contents Importer::finish() {
  State& state = *state_;
  if (state.event_count == 0 && !state.first_cut.empty())
    throw Error("{}, and has no event that can be read", state.first_cut);
  Contents contents = {.first_start = UINT64_MAX};
  for (File& file : state.files) {
    file.bounds.settle();
    if (file.bounds.is_empty()) continue;
    contents.first_start = std::min(contents.first_start, file.bounds.first_start());
    contents.last_start = std::max(contents.last_start, file.bounds.last_start());
  }
  for (const auto& [key, is_seen] : state.pids.entries())
    contents.pids.insert(static_cast<uint32_t>(key.first));
  return contents;
}

bool Importer::State::is_possible(uint64_t start, uint64_t end, const char* stream,
                                  Position position) {
  if (start <= end && files[position.file].bounds.allows(start, end)) return true;
  lose(stream, "an impossible time", position);
  return false;
}

Emitter Importer::State::owner_of(Emitter emitter, uint32_t agent) const {
  if (const auto owner = owners.find(agent); owner != owners.end()) emitter.pid = owner->second;
  return emitter;
}

void Importer::State::replay_gpu_events(Sink& sink) {
  FlatMap<bool> is_named;  // By emitter and kernel id.
  QueueCheck queues;
  gpu_events.drain([&](const Kept<GpuEvent>& kept) {
    GpuEvent event = kept.event;
    if (!is_possible(event.start, event.end, stream_of(event), kept.position)) return;
    event.emitter = owner_of(event.emitter, event.agent);
    if (event.kind == OperationKind::kKernel &&
        !std::exchange(is_named[{event.emitter.key(), event.kernel_id}], true)) {
      recording.names.add_name(event.emitter, event.kernel_id,
                               names.text(static_cast<uint32_t>(event.kernel_id)));
    }
    queues.add(event);
    sink.gpu_event(event);
  });
  if (queues.has_doubts()) recording.warnings.push_back(queues.explain(files[0].path, names));

  syncs.drain([&](timeline::Sync sync) {
    sync.emitter = owner_of(sync.emitter, sync.waiting.agent);
    sync.awaited.agent = queues.agent_of(sync.emitter, sync.awaited);
    sink.sync(sync);
  });
  points.drain([&](const Kept<timeline::CounterPoint>& kept) {
    if (is_possible(kept.event.since, kept.event.time, "counter values", kept.position))
      sink.counter_point(kept.event);
  });
}

void Importer::State::replay_slices(Sink& sink) {
  slices.drain([&](KeptSlice slice) {
    if (!is_possible(slice.start, slice.end, stream_of(slice.kind), slice.position)) return;
    if (slice.kind != SliceKind::kCall && run_start < run_end) {
      if (slice.end < run_start || slice.start > run_end) return;
      slice.start = std::max(slice.start, run_start);
      slice.end = std::min(slice.end, run_end);
    }
    const timeline::Range range = {.pid = slice.emitter.pid,
                                   .tid = slice.tid,
                                   .start = slice.start,
                                   .end = slice.end,
                                   .name = names.text(slice.name)};
    switch (slice.kind) {
      case SliceKind::kCall:
        return sink.api_call({.emitter = slice.emitter,
                              .tid = slice.tid,
                              .correlation = slice.correlation,
                              .start = slice.start,
                              .end = slice.end,
                              .name = range.name,
                              .stack_id = slice.stack_id});
      case SliceKind::kRange:
        return slice.start == slice.end ? sink.mark(range) : sink.range(range);
      case SliceKind::kFunctionCall:
        return sink.function_call(range);
      case SliceKind::kOperatorCall:
        return sink.operator_call(range);
      case SliceKind::kModuleCall:
        return sink.module_call(range);
    }
  });
  range_bytes.drain([&](const timeline::RangeBytes& size) { sink.range_bytes(size); });
}

void Importer::State::replay_thread_events(Sink& sink) {
  perfdata::EventCount sampled = {.name = "CPU samples"};
  samples.drain([&](const Kept<timeline::SampleEvent>& kept) {
    if (!is_possible(kept.event.time, kept.event.time, "CPU samples", kept.position)) return;
    ++sampled.samples;
    sampled.period += kept.event.period;
    sink.cpu_sample(kept.event);
  });
  if (sampled.samples > 0) recording.events.push_back(sampled);
  switches.drain([&](const Kept<timeline::SwitchEvent>& kept) {
    if (is_possible(kept.event.time, kept.event.time, "context switches", kept.position))
      sink.context_switch(kept.event);
  });
}

void Importer::State::describe_devices(const std::string& worker) {
  for (auto& [key, device] : devices) {
    const auto [emitter, agent] = key;
    if (device.identity.empty()) device.identity = fmt::format("device {} of {}", agent, worker);
    if (device.name.empty()) device.name = fmt::format("device {}", agent);
    recording.names.add_device(emitter, agent, device);
  }
}

void Importer::State::describe_losses() {
  for (const auto& [key, lost] : losses) {
    const File& file = files[lost.first.file];
    const std::string place =
        file.unit != nullptr ? fmt::format("at {} {} of", file.unit, uint64_t{lost.first.offset})
                             : "in";
    const std::string name = file.path.substr(file.path.rfind('/') + 1);
    recording.lose(
        key.first,
        fmt::format("{}, {}{} {}", key.second, lost.count > 1 ? "first " : "", place, name),
        lost.count);
  }
}

timeline::Recording Importer::replay(Sink& sink, const std::string& worker) {
  State& state = *state_;
  timeline::Recording& recording = state.recording;
  recording.import_format = origin.format;
  recording.host = origin.host;
  recording.rank = origin.rank;
  recording.world_size = origin.world_size;
  sink.begin_input(origin.host, origin.wall_offset);
  sink.imported_stacks(state.stacks);
  state.replay_gpu_events(sink);
  state.replay_slices(sink);
  state.replay_thread_events(sink);
  state.describe_devices(worker);
  state.describe_losses();
  return std::move(recording);
}

OperationKind copy_kind_of(std::string_view description) {
  const auto has = [&](auto... words) {
    return ((description.find(words) != std::string_view::npos) || ...);
  };
  if (has("HtoD", "H2D", "M2D", "HostToDevice", "HOST_TO_DEVICE")) return OperationKind::kToDevice;
  if (has("DtoH", "D2H", "D2M", "DeviceToHost", "DEVICE_TO_HOST")) return OperationKind::kToHost;
  if (has("DtoD", "D2D", "DeviceToDevice", "DEVICE_TO_DEVICE", "PtoP", "P2P", "PEER"))
    return OperationKind::kOnDevice;
  return has("Memset", "Fill", "FILL") ? OperationKind::kFill : OperationKind::kOtherCopy;
}

}  // namespace weave::importers
