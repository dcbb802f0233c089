#include "import/importer.h"

#include <utility>

#include "import/amd.h"
#include "import/kept_events.h"

namespace weave::importers {
namespace {

using timeline::Emitter;
using timeline::GpuEvent;
using timeline::OperationKind;
using timeline::Sink;

Position position_of(const KeptEvents& kept, uint64_t offset) {
  return {offset, kept.files.size() - 1};
}

// Sets aside what is impossible whatever the other events' times are.
bool admit(KeptEvents& kept, uint64_t start, uint64_t end, const char* stream, Position position,
           bool is_gpu_work) {
  if (start > INT64_MAX || end > INT64_MAX) {
    kept.lose(stream, "an impossible time", position);
  } else if (end < start) {
    kept.lose(stream, "an end before the start", position);
  } else if (end == 0 && is_gpu_work) {
    kept.lose(stream, "never timed", position);
  } else {
    kept.files.back().bounds.add(start, end, is_gpu_work);
    kept.has_gpu_work = kept.has_gpu_work || is_gpu_work;
    ++kept.event_count;
    return true;
  }
  return false;
}

void add_slice(KeptEvents& kept, KeptSlice slice, std::string_view name, uint64_t offset) {
  slice.position = position_of(kept, offset);
  if (!admit(kept, slice.start, slice.end, stream_of(slice.kind), slice.position, false)) return;
  if (slice.kind == SliceKind::kCall)
    kept.first_call_start = std::min(slice.start, kept.first_call_start.value_or(slice.start));
  slice.name = kept.names.id(name);
  kept.pids[{slice.emitter.pid, 0}] = true;
  kept.slices.add(slice);
}

void add_slice(KeptEvents& kept, SliceKind kind, const timeline::Range& range, uint64_t offset) {
  add_slice(kept,
            {.start = range.start,
             .end = range.end,
             .emitter = {.pid = range.pid},
             .tid = range.tid,
             .kind = kind},
            range.name, offset);
}

}  // namespace

Importer::Importer() : kept_(std::make_unique<KeptEvents>()) {}
Importer::~Importer() = default;

void Importer::begin_file(const std::string& path, const char* unit) {
  kept_->files.push_back({.path = path, .unit = unit});
  position_ = 0;
}

void Importer::add_kernel(GpuEvent event, std::string_view name) {
  event.kind = OperationKind::kKernel;
  event.kernel_id = kept_->names.id(name);
  add_copy(event);
}

void Importer::add_copy(const GpuEvent& event) {
  const Position position = position_of(*kept_, position_);
  if (!admit(*kept_, event.start, event.end, stream_of(event), position, true)) return;
  if (event.emitter.pid != 0) kept_->pids[{event.emitter.pid, 0}] = true;
  kept_->gpu_events.add({event, position});
}

void Importer::add_call(const timeline::ApiCall& call) {
  add_slice(*kept_,
            {.start = call.start,
             .end = call.end,
             .correlation = call.correlation,
             .emitter = call.emitter,
             .tid = call.tid,
             .stack_id = call.stack_id},
            call.name, position_);
}

void Importer::add_sync(const timeline::Sync& sync) { kept_->syncs.add(sync); }
void Importer::add_range_bytes(const timeline::RangeBytes& size) { kept_->range_bytes.add(size); }

void Importer::add_range(const timeline::Range& range) {
  add_slice(*kept_, SliceKind::kRange, range, position_);
}

void Importer::add_function_call(const timeline::Range& call) {
  add_slice(*kept_, SliceKind::kFunctionCall, call, position_);
}

void Importer::add_operator_call(const timeline::Range& call) {
  add_slice(*kept_, SliceKind::kOperatorCall, call, position_);
}

void Importer::add_module_call(const timeline::Range& call) {
  add_slice(*kept_, SliceKind::kModuleCall, call, position_);
}

void Importer::add_counter_value(std::string_view name, const GpuEvent& dispatch, double value) {
  using Kind = timeline::CounterPoint::Kind;
  std::vector<timeline::Series>& all = kept_->recording.series;
  const std::string instance = fmt::format("agent {}", dispatch.agent);
  const uint32_t series = kept_->series.id(fmt::format("{} {}", instance, name));
  if (series == all.size()) {
    all.push_back({.pmu = "rocprofv3",
                   .name = std::string(name),
                   .instance = instance,
                   .gauge = !is_amd_total(name),
                   .per_dispatch = true});
  }
  const bool is_gauge = all[series].gauge;
  kept_->points.add({{.value = is_gauge ? value : 0,
                      .increase = is_gauge ? 0 : value,
                      .time = dispatch.end,
                      .series = series,
                      .kind = is_gauge ? Kind::kReading : Kind::kIncrease,
                      .since = dispatch.start},
                     position_of(*kept_, position_)});
}

symbols::Stacks& Importer::stacks() { return kept_->stacks; }

void Importer::add_sample(const timeline::SampleEvent& sample) {
  const Position position = position_of(*kept_, position_);
  if (admit(*kept_, sample.time, sample.time, "CPU samples", position, false))
    kept_->samples.add({sample, position});
}

void Importer::add_switch(const timeline::SwitchEvent& change) {
  const Position position = position_of(*kept_, position_);
  if (admit(*kept_, change.time, change.time, "context switches", position, false))
    kept_->switches.add({change, position});
}

void Importer::name_thread(uint32_t tid, std::string_view name) {
  kept_->recording.thread_names[tid] = name;
}

void Importer::add_device(Emitter emitter, uint32_t agent, std::string_view identity,
                          std::string_view name) {
  kept_->devices[{emitter, agent}] = {std::string(identity), std::string(name)};
}

void Importer::set_owner(uint32_t agent, uint32_t pid) { kept_->owners[agent] = pid; }

void Importer::begin_run_at(uint64_t time) { kept_->run_start = time; }
void Importer::end_run_at(uint64_t time) { kept_->run_end = time; }

void Importer::count_lost(std::string_view stream, std::string_view cause) {
  kept_->lose(stream, cause, position_of(*kept_, position_));
}

void Importer::note_cut(const std::string& how) {
  const std::string message = kept_->files.back().path + " " + how;
  if (kept_->first_cut.empty()) kept_->first_cut = message;
  warn(message + ". Its other events were read.");
}

void Importer::note_damage(const std::string& damage) {
  if (!damage.empty()) note_cut("ends early, because " + damage);
}

void Importer::refuse_if_cut() const {
  if (!kept_->first_cut.empty())
    throw Error("{}, and has no event that can be read", kept_->first_cut);
}

void Importer::warn(const std::string& warning) { kept_->recording.warnings.push_back(warning); }

Contents Importer::finish() {
  KeptEvents& kept = *kept_;
  if (kept.event_count == 0) refuse_if_cut();
  if (!kept.has_gpu_work && kept.first_cut.empty()) {
    warn(fmt::format("{} holds no GPU work{}{}", kept.files[0].path,
                     origin.how_to_trace_gpu.empty() ? "" : ". ", origin.how_to_trace_gpu));
  }
  Contents contents = {.first_start = UINT64_MAX};
  const TimeBounds* latest = &kept.files[0].bounds;
  for (KeptFile& file : kept.files) {
    file.bounds.settle();
    if (file.bounds.first_start() > latest->first_start()) latest = &file.bounds;
  }
  for (KeptFile& file : kept.files) {
    file.bounds.learn_from(*latest);
    if (file.bounds.is_empty()) continue;
    contents.first_start = std::min(contents.first_start, file.bounds.first_start());
    contents.last_start = std::max(contents.last_start, file.bounds.last_start());
  }
  for (const auto& [key, is_seen] : kept.pids.entries())
    contents.pids.insert(static_cast<uint32_t>(key.first));
  return contents;
}

timeline::Recording Importer::replay(Sink& sink, const std::string& worker) {
  KeptEvents& kept = *kept_;
  timeline::Recording& recording = kept.recording;
  recording.import_format = origin.format;
  recording.host = origin.host;
  recording.rank = origin.rank;
  recording.world_size = origin.world_size;
  sink.begin_input(origin.host, origin.wall_offset);
  importers::replay(kept, sink, worker);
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
