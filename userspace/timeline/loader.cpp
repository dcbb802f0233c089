#include "timeline/loader.h"

#include "base/progress.h"
#include "symbols/demangle.h"
#include "timeline/import.h"

namespace weave::timeline {
namespace {

using ThreadKind = ThreadEvent::Kind;

constexpr const char* kCopies = "the copy of the stacks in $TMPDIR";

uint64_t sample_ns(const perfdata::Metadata& meta, const perfdata::Event& event) {
  const perf_event_attr& attr = event.attr;
  const bool is_clock = attr.type == PERF_TYPE_SOFTWARE && attr.config <= PERF_COUNT_SW_TASK_CLOCK;
  const bool is_cycles = meta.name_of(event).find("cycles") != std::string::npos;
  if (attr.sample_period == 0 || !(is_clock || (is_cycles && attr.freq))) return 0;
  return attr.freq ? 1'000'000'000 / attr.sample_freq : attr.sample_period;
}

}  // namespace

uint64_t Loader::time(uint64_t own) {
  const uint64_t shifted = own + place_.shift;
  trace_.extent = {std::min(trace_.extent.start, shifted), std::max(trace_.extent.end, shifted)};
  return shifted;
}

Span Loader::span_of(const Range& range) {
  if (range.name != last_name_ || last_name_.empty())
    last_name_id_ = trace_.names.id(last_name_ = range.name);
  if (range.pid != last_pid_) pids_.insert(task(last_pid_ = range.pid));
  return {time(range.start),
          time(range.end),
          0,
          task(range.pid),
          task(range.tid),
          last_name_id_,
          0,
          false,
          false};
}

void Loader::operation(const Operation& o) {
  const auto index = [](uint32_t& known, std::vector<uint32_t>& table) {
    if (known == 0) {
      table.push_back(0);
      known = static_cast<uint32_t>(table.size());
    }
    return known - 1;
  };
  // A copy is named by its kind.
  const bool is_kernel = o.kind == OperationKind::kKernel;
  const FlatMap<uint32_t>::Key name = {is_kernel ? o.emitter.key() : UINT64_MAX,
                                       is_kernel ? o.kernel_id : static_cast<uint64_t>(o.kind)};
  trace_.work_list_.add({time(o.start), time(o.end), o.correlation, o.bytes, task(o.emitter.pid),
                         index(kernels_[name], trace_.kernel_names_),
                         index(agents_[{o.emitter.key(), o.agent}], trace_.agent_devices_), o.queue,
                         o.kind, o.emitter.amd});
}

void Loader::api_call(const ApiCall& call) {
  Span span = span_of({call.emitter.pid, call.tid, call.start, call.end, call.name});
  span.correlation = call.correlation;
  span.amd = call.emitter.amd != 0;
  span.waits = call.waits;
  if (call.sample != nullptr) span.slot = slot_for(*call.sample);
  trace_.call_list_.add(span);
}

void Loader::counter_point(const CounterPoint& point) {
  Point own = {point};
  own.series += static_cast<uint32_t>(trace_.series.size());
  own.time = time(point.time);
  if (point.since != 0) own.since += place_.shift;
  trace_.point_list_.add(own);
}

void Loader::thread_event(const ThreadEvent& event) {
  if (event.tid == 0 && event.kind != ThreadKind::kSample && event.kind != ThreadKind::kWakes)
    return;  // An idle CPU.
  const size_t index = event.kind == ThreadKind::kSample && event_ != nullptr ? event_->index : 0;
  raw_.add({{event.time, event.value, event.pid, event.tid,
             event.sample != nullptr ? slot_for(*event.sample) : 0, event.kind, event.context,
             static_cast<uint16_t>(trace_.events.size() + index)},
            event.by_kernel_id});
}

uint32_t Loader::slot_for(const perfdata::Sample& sample) {
  const auto slot = static_cast<uint32_t>(trace_.slot_stacks_.size());
  trace_.slot_stacks_.push_back(kNoStack);
  const Bytes body = record_->body;
  const bool lasting = reader_->is_lasting();
  pending_.add({sample.time, lasting ? body.data() : nullptr, copied_, slot,
                static_cast<uint32_t>(event_->index), static_cast<uint16_t>(body.size()),
                in_kernel(*record_)});
  if (lasting) return slot;
  if (!copies_) copies_ = open_scratch_file();
  write_fully(copies_, body, kCopies);
  copied_ += body.size();
  return slot;
}

void Loader::unwind(const perfdata::SideFile& side, const std::string& symfs) {
  const perfdata::Metadata& meta = reader_->meta();
  symbols::Machine machine(meta, std::move(changes_), {&side, symfs});
  symbols::Unwinder unwinder(machine, meta.arch, trace_.stacks);
  const Mapping copies = copies_ ? Mapping(copies_, kCopies) : Mapping();
  const std::span<const Pending> all = pending_.sorted();
  Progress::begin("unwinding stacks", all.size());
  perfdata::Sample sample;
  for (const Pending& pending : all) {
    Progress::reach(static_cast<uint64_t>(&pending - all.data()));
    const perf_event_attr& attr = meta.events()[pending.event].attr;
    parse_sample(
        {pending.body != nullptr ? pending.body : &copies.bytes()[pending.copied_at], pending.size},
        attr, sample);
    machine.advance_to(pending.time);
    trace_.slot_stacks_[pending.slot] = unwinder.stack_of(sample, attr, pending.in_kernel);
  }
  machine.advance_to(UINT64_MAX);
  wakeups_.drain([&](const Wakeup& wakeup) {
    trace_.switch_list_.add({wakeup.time + place_.shift, 0, 0, task(wakeup.tid),
                             unwinder.kernel_stack(wakeup.stack), ThreadKind::kWakes,
                             ThreadEvent::Context::kInterrupt, 0});
  });
  for (const auto& [tid, name] : machine.comms()) {
    if (name != nullptr) trace_.thread_names[task(tid)] = *name;
  }
  machine.explain(trace_.warnings);
  trace_.unwound_stacks += unwinder.unwound();
  trace_.truncated_stacks += unwinder.truncated();
}

void Loader::add_moments(const Recording& recording) {
  const auto own_id = [&](uint64_t kernel_id) {
    const auto known = recording.tids.find(static_cast<uint32_t>(kernel_id));
    return known != recording.tids.end() ? known->second : static_cast<uint32_t>(kernel_id);
  };
  raw_.drain([&](const Raw& raw) {
    Moment moment = raw;
    moment.time = time(recording.clock.to_boottime(raw.time));
    moment.stack = trace_.slot_stacks_[raw.stack];
    moment.pid = task(raw.pid);
    moment.tid = task(raw.by_kernel_id ? own_id(raw.tid) : raw.tid);
    if (raw.kind == ThreadKind::kWakes) {
      moment.value = uint64_t{moment.pid} << 32 | moment.tid;
      moment.tid = task(own_id(raw.value));
    }
    (raw.kind == ThreadKind::kSample ? trace_.sample_list_ : trace_.switch_list_).add(moment);
  });
}

// From nested spans of functions to the stack that holds at each instant.
void Loader::add_contexts() {
  std::vector<std::pair<Span, StackId>> open;
  Moment waiting{};
  const auto change = [&](const Span& span, uint64_t at) {
    if (waiting.time != 0 && (waiting.tid != span.tid || waiting.time < at))
      trace_.context_list_.add(waiting);
    waiting = {at,
               0,
               span.pid,
               span.tid,
               open.empty() ? kNoStack : open.back().second,
               ThreadKind::kSample,
               {},
               0};
  };
  const auto close_before = [&](const Span* next) {
    while (!open.empty() && (next == nullptr || open.back().first.tid != next->tid ||
                             open.back().first.end <= next->start)) {
      const Span ended = open.back().first;
      open.pop_back();
      change(ended, ended.end);
    }
  };
  frames_.drain([&](Span span) {
    close_before(&span);
    if (!open.empty()) span.end = std::min(span.end, open.back().first.end);
    const uint32_t frame = trace_.stacks.frame_id(imported_frame(trace_.names.text(span.name)));
    open.emplace_back(span,
                      trace_.stacks.push(open.empty() ? kNoStack : open.back().second, frame));
    change(span, span.start);
  });
  close_before(nullptr);
  if (waiting.time != 0) trace_.context_list_.add(waiting);
}

void Loader::add_names(Recording& recording) {
  const auto emitter_of = [](uint64_t key) {
    return Emitter{static_cast<uint32_t>(key >> 1), static_cast<uint32_t>(key & 1)};
  };
  for (const auto& [key, index] : kernels_.entries()) {
    const Names::Kernel kernel =
        key.first == UINT64_MAX
            ? Names::Kernel{name_of(static_cast<OperationKind>(key.second)), false}
            : recording.names.kernel(emitter_of(key.first), key.second);
    if (kernel.cut_short) recording.lose("kernel names", "only their start was recorded", 1);
    trace_.kernel_names_[index - 1] = trace_.names.id(symbols::demangle(kernel.name));
  }

  auto agents = agents_.entries();
  std::ranges::sort(agents);
  std::vector<TraceDevice>& devices = trace_.devices;
  const std::string& host = trace_.inputs.back().host;
  for (const auto& [key, index] : agents) {
    auto id = static_cast<uint32_t>(key.second);
    pids_.insert(task(emitter_of(key.first).pid));
    const DeviceIdentity who = recording.names.device(emitter_of(key.first), id);
    auto device = std::ranges::find_if(devices, [&](const TraceDevice& d) {
      return d.host == host && d.identity == who.identity;
    });
    if (device == devices.end()) {
      while (std::ranges::any_of(
          devices, [&](const TraceDevice& d) { return d.host == host && d.id == id; }))
        ++id;
      device = devices.insert(device, {id, host, who.name, who.identity});
    }
    trace_.agent_devices_[index - 1] = static_cast<uint32_t>(device - devices.begin());
  }
}

void Loader::finish(Recording recording, Input input) {
  trace_.inputs.push_back(std::move(input));
  add_moments(recording);
  add_contexts();
  add_names(recording);
  trace_.inputs.back().pids = std::move(pids_);

  const auto append = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  for (Series& series : recording.series) series.host = trace_.inputs.back().host;
  append(trace_.series, recording.series);
  append(trace_.losses, recording.losses);
  append(trace_.warnings, recording.warnings);
  if (trace_.inputs.size() == 1) trace_.absent = recording.absent;
  for (const Pause& pause : recording.pauses)
    trace_.pauses.push_back({pause.start + place_.shift,
                             pause.end ? std::optional(*pause.end + place_.shift) : std::nullopt});
  for (const auto& [start, end] : recording.lost_times)
    trace_.lost_times.push_back({recording.clock.to_boottime(start) + place_.shift,
                                 recording.clock.to_boottime(end) + place_.shift});
  for (size_t i = 0; i < recording.events.size(); ++i)
    trace_.events.push_back(
        {recording.events[i],
         reader_ != nullptr ? sample_ns(reader_->meta(), reader_->meta().events()[i]) : 0});
  if (trace_.inputs.size() == 1) {
    trace_.perf_clock_offset =
        recording.clock.to_boottime(trace_.extent.start) - trace_.extent.start;
  }
  trace_.simulated = trace_.simulated || recording.simulated;
}

void Loader::load(const std::function<Recording(Sink&)>& feed) { finish(feed(*this), {}); }

void Loader::load(const std::string& file, const std::string& symfs) {
  if (is_import(file)) {
    Imported imported =
        read_import(file, *this, [&](const std::string& host, std::optional<uint64_t> wall_offset) {
          place_ = hosts_.place(host, wall_offset, file);
        });
    return finish(std::move(imported.recording), {file, imported.host, imported.rank, {}, true});
  }
  perfdata::Reader reader(perfdata::locate_recording(file, trace_.warnings));
  reader_ = &reader;
  const perfdata::SideFile side = take_side_file(reader, trace_.warnings);
  place_ = hosts_.place(reader.meta().hostname,
                        side.clocks ? std::optional(side.clocks->realtime - side.clocks->boottime)
                                    : reader.meta().wall_offset,
                        file);
  Recording recording = read_recording(reader, side, *this);
  unwind(side, symfs);
  finish(std::move(recording), {reader.name(), reader.meta().hostname, side.rank, {}, false});
}

}  // namespace weave::timeline
