#include "timeline/loader.h"

#include "symbols/demangle.h"
#include "timeline/function_calls.h"
#include "timeline/range_names.h"

namespace weave::timeline {
namespace {

Interval hull_of(const Interval& a, const Interval& b) {
  return {std::min(a.start, b.start), std::max(a.end, b.end)};
}

// An idle CPU needs a moment to wake up, above all in a virtual machine. A thread that nothing kept
// from a CPU was not starved in that moment, so its wait is taken to last until it ran.
uint64_t end_of_sleep(const ThreadWait& wait) {
  constexpr uint64_t kLongestCpuWakeupNs = 500'000;
  const bool had_free_cpu = !wait.was_throttled && wait.rival_name.empty();
  const bool ran_at_once =
      wait.wakeup != 0 && wait.end >= wait.wakeup && wait.end - wait.wakeup < kLongestCpuWakeupNs;
  return had_free_cpu && ran_at_once ? wait.end : wait.wakeup;
}

const TracedGpu* find_gpu(std::span<const TracedGpu> gpus, Emitter emitter, uint32_t agent) {
  for (const TracedGpu& gpu : gpus) {
    if (gpu.emitter == emitter && gpu.agent == agent) return &gpu;
  }
  return nullptr;
}

}  // namespace

void Loader::begin_input(const std::string& host, std::optional<uint64_t> wall_offset) {
  place_ = merge_.hosts.place(host, wall_offset, stacks_ == nullptr, file_);
  if (worker_.continues) {
    place_.index = merge_.id_spaces[*worker_.continues];
  } else if (worker_.has_own_ids) {
    place_.index = merge_.hosts.new_id_space();
  }
}

// A stack always comes after that of its caller.
void Loader::imported_stacks(const symbols::Stacks& stacks) {
  std::vector<uint32_t> frames(stacks.frames().size());
  for (size_t i = 1; i < frames.size(); ++i) frames[i] = trace_.stacks.frame_id(stacks.frames()[i]);
  first_imported_slot_ = static_cast<uint32_t>(trace_.slot_stacks.size());
  trace_.slot_stacks.push_back(kNoStack);
  for (StackId stack = 1; stack < stacks.size(); ++stack) {
    const StackId caller = trace_.slot_stacks[first_imported_slot_ + stacks.caller(stack)];
    trace_.slot_stacks.push_back(trace_.stacks.push(caller, frames[stacks.top_id(stack)]));
  }
}

// Moves a time to the trace's clock, and widens this input's extent to hold it.
inline uint64_t Loader::place_time(uint64_t boottime) {
  const uint64_t time = boottime + place_.shift;
  extent_ = {std::min(extent_.start, time), std::max(extent_.end, time)};
  return time;
}

[[gnu::noinline]] void Loader::add_process(uint32_t pid) {
  last_pid_ = pid;
  pids_.insert(task(pid));
}

void Loader::add_thread(TaskId pid, TaskId tid) {
  trace_.thread_owners[tid] = {.pid = pid, .input = trace_.inputs.size()};
}

void Loader::task_change(const perfdata::TaskChange& change) {
  if (stacks_ != nullptr) stacks_->add_task_change(change);
  using Kind = perfdata::TaskChange::Kind;
  if (change.kind != Kind::kMap && change.kind != Kind::kKernelMap)
    add_thread(task(change.pid), task(change.tid));
}

ThreadSlice Loader::slice_of(const Range& range) {
  const uint32_t name = recent_names_.id(range.name);
  if (range.pid != last_pid_) add_process(range.pid);
  return {.start = place_time(range.start),
          .end = place_time(range.end),
          .pid = task(range.pid),
          .tid = task(range.tid),
          .name = name};
}

inline uint32_t Loader::stack_slot_for(const perfdata::Sample* sample, uint32_t imported_stack) {
  if (stacks_ == nullptr) return imported_stack != 0 ? first_imported_slot_ + imported_stack : 0;
  if (sample == nullptr) return 0;
  return stacks_->add_sample(*record_, *event_, sample->time);
}

[[gnu::flatten]] void Loader::gpu_event(const GpuEvent& event) {
  const SlotAllocator::Key name =
      event.kind == OperationKind::kKernel
          ? SlotAllocator::Key{event.emitter.key(), event.kernel_id}
          : SlotAllocator::Key{kNamedByKind, static_cast<uint64_t>(event.kind)};
  storage_.add_gpu_slice({.start = place_time(event.start),
                          .end = place_time(event.end),
                          .correlation = event.correlation,
                          .bytes = event.bytes,
                          .pid = task(event.emitter.pid),
                          .name_slot = name_slots_.slot_for(name),
                          .device_slot = device_slots_.slot_for({event.emitter.key(), event.agent}),
                          .queue = event.queue,
                          .graph_id = event.graph_id,
                          .kind = event.kind,
                          .family = event.emitter.family,
                          .in_graph = event.in_graph,
                          .host_memory = event.host_memory});
}

void Loader::unfinished_work(const perfdata::UnfinishedWork& work) {
  unfinished_.push_back(
      {work, stacks_ != nullptr ? stacks_->slot_for_id(work.pid, work.stack_id) : 0});
}

void Loader::sync(const Sync& sync) {
  Sync placed = sync;
  placed.emitter.pid = task(sync.emitter.pid);
  storage_.add_sync(placed);
}

void Loader::range_bytes(const RangeBytes& size) {
  storage_.add_range_bytes(
      {.pid = task(size.pid), .range_start = size.range_start + place_.shift, .bytes = size.bytes});
}

void Loader::range(const Range& range) {
  if (trace_.whole_range_names || range.name.find(" = ") == std::string_view::npos)
    return storage_.add_range(slice_of(range));
  const std::string name = without_running_numbers(range.name);
  Range renamed = range;
  renamed.name = name;
  storage_.add_range(slice_of(renamed));
}

void Loader::operator_call(const Range& call) {
  const ThreadSlice slice = slice_of(call);
  storage_.add_operator(slice);
  storage_.add_function_call(slice);
}

void Loader::module_call(const Range& call) {
  const ThreadSlice slice = slice_of(call);
  storage_.add_module(slice);
  storage_.add_function_call(slice);
}

void Loader::api_call(const ApiCall& call) {
  const uint32_t name = recent_names_.id(call.name);
  if (call.emitter.pid != last_pid_) add_process(call.emitter.pid);
  const TaskId pid = task(call.emitter.pid), tid = task(call.tid);
  const uint32_t stack_slot = call.stack_id != 0 && stacks_ != nullptr
                                  ? stacks_->slot_for_id(call.emitter.pid, call.stack_id)
                                  : stack_slot_for(call.sample, call.stack_id);
  storage_.add_call([&] {
    return ThreadSlice{.start = place_time(call.start),
                       .end = place_time(call.end),
                       .correlation = call.correlation,
                       .pid = pid,
                       .tid = tid,
                       .name = name,
                       .stack_slot = stack_slot,
                       .family = call.emitter.family,
                       .waits = call.waits};
  });
}

void Loader::counter_point(const CounterPoint& point) {
  CounterPoint placed = point;
  // This input's series will follow those of the earlier inputs.
  placed.series += static_cast<uint32_t>(trace_.series.size());
  placed.time = place_time(point.time);
  if (point.since != 0) placed.since += place_.shift;
  storage_.add_point(placed);
}

void Loader::cpu_sample(const SampleEvent& event) {
  const size_t index = trace_.events.size() + event.event;
  if (event.stack_id != 0) {
    const StackId stack = trace_.slot_stacks[stack_slot_for(nullptr, event.stack_id)];
    if (trace_.stacks.caller(stack) != kNoStack) ++imported_backtraces_;
  }
  samples_.add({.perf_time = event.time,
                .period = event.period,
                .pid = event.pid,
                .tid = event.tid,
                .stack_slot = stack_slot_for(event.sample, event.stack_id),
                .event = static_cast<uint16_t>(index)});
}

void Loader::context_switch(const SwitchEvent& event) {
  if (event.tid == 0) return;  // Thread 0 is an idle CPU.
  transitions_.add({.time = event.time,
                    .tid = event.tid,
                    .is_kernel_tid = event.is_kernel_tid,
                    .kind = event.kind,
                    .waker_pid = task_or_none(event.parent_pid),
                    .waker_tid = task_or_none(event.parent_tid),
                    .stack_slot = stack_slot_for(event.sample, event.stack_id)});
}

void Loader::wakeup(const WakeupEvent& event) {
  transitions_.add({.time = event.time,
                    .tid = event.woken_kernel_tid,
                    .is_kernel_tid = true,
                    .kind = SchedKind::kWakeup,
                    .context = event.context,
                    .waker_pid = task(event.waker_pid),
                    .waker_tid = task(event.waker_tid),
                    .stack_slot = stack_slot_for(event.sample)});
}

uint32_t Loader::rival_of(const ThreadWait& wait) {
  if (!wait.was_throttled && wait.rival_name.empty()) return 0;
  const auto [entry, is_new] = rival_indexes_.try_emplace({.is_quota = wait.was_throttled,
                                                           .pid = task_or_none(wait.rival_pid),
                                                           .tid = task_or_none(wait.rival_tid),
                                                           .name = std::string(wait.rival_name)},
                                                          trace_.rivals.size());
  if (is_new) trace_.rivals.push_back(entry->first);
  return entry->second;
}

void Loader::thread_wait(const ThreadWait& wait) {
  const auto add = [&](uint64_t time, SchedKind kind, uint32_t stack_id) {
    if (time == 0) return;
    const bool is_wakeup = kind == SchedKind::kWakeup;
    transitions_.add({.time = time,
                      .is_perf_time = false,
                      .tid = wait.tid,
                      .kind = kind,
                      .context = wait.context,
                      .waker_pid = is_wakeup ? task_or_none(wait.waker_pid) : 0,
                      .waker_tid = is_wakeup ? task_or_none(wait.waker_tid) : 0,
                      .rival = kind == SchedKind::kSwitchIn ? rival_of(wait) : 0,
                      .stack_slot = stacks_->slot_for_id(wait.pid, stack_id)});
  };
  add(wait.start, wait.slept ? SchedKind::kAboutToSleep : SchedKind::kPreempted, wait.stack_id);
  add(end_of_sleep(wait), SchedKind::kWakeup, wait.waker_stack_id);
  add(wait.end, SchedKind::kSwitchIn, 0);
  if (wait.end == 0) add_thread(task(wait.pid), task(wait.tid));
}

void Loader::thread_poll(const ThreadPoll& poll) {
  polls_.add({.poll = {.time = place_time(poll.time),
                       .interval_ns = poll.interval_ns,
                       .pid = task(poll.pid),
                       .tid = task(poll.tid),
                       .gil_holder = task_or_none(poll.gil_holder_tid),
                       .state = poll.state},
              .stack_slot = stacks_->slot_for_id(poll.pid, poll.stack_id)});
}

void Loader::add_polls(PollJoin& join) {
  symbols::PythonStacks stacks(trace_.stacks);
  TaskId& first = trace_.first_polled_process;
  bool has_found_python = first != 0;
  FlatMap<bool> is_added;
  polls_.drain([&](PendingPoll pending) {
    const Poll& poll = pending.poll;
    pending.poll.stack = trace_.slot_stacks[pending.stack_slot];
    // A dump may begin with the exit of a child from before its window.
    if (!has_found_python && poll.state != PolledState::kExited) {
      has_found_python = stacks.python_part(poll.stack) != kNoStack;
      if (first == 0 || has_found_python) first = poll.pid;
    }
    if (!std::exchange(is_added[{poll.tid, 0}], true)) add_thread(poll.pid, poll.tid);
    join.add(poll);
  });
}

void Loader::add_pending_events(const Recording& recording) {
  const auto clock = std::ranges::find(recording.events, "cpu-clock", &perfdata::EventCount::name);
  PollJoin join(trace_, storage_,
                trace_.events.size() + static_cast<size_t>(clock - recording.events.begin()));
  add_polls(join);
  samples_.drain([&](const PendingSample& sample) {
    join.add(CpuSample{.time = place_time(recording.clock.to_boottime(sample.perf_time)),
                       .period = sample.period,
                       .pid = task(sample.pid),
                       .tid = task(sample.tid),
                       .stack = trace_.slot_stacks[sample.stack_slot],
                       .event = sample.event});
  });
  const uint64_t window_start = recording.dump_window ? recording.dump_window->start : 0;
  std::set<TaskId> asleep_before_window;
  transitions_.drain([&](const PendingTransition& pending) {
    const uint64_t time =
        pending.is_perf_time ? recording.clock.to_boottime(pending.time) : pending.time;
    // perf reports births and exits also before the recording proper has started.
    const bool counts_for_extent =
        pending.kind != SchedKind::kBorn && pending.kind != SchedKind::kExited;
    const TaskId tid = task(pending.is_kernel_tid ? recording.tid_of(pending.tid) : pending.tid);
    // A thread that sleeps through a dump's window is never seen to run, but it did just before.
    const bool is_sleep =
        pending.kind == SchedKind::kAboutToSleep || pending.kind == SchedKind::kSleep;
    if (time < window_start && is_sleep && asleep_before_window.insert(tid).second)
      join.add(SchedTransition{.time = time + place_.shift - 1, .tid = tid});
    join.add(SchedTransition{.time = counts_for_extent ? place_time(time) : time + place_.shift,
                             .tid = tid,
                             .kind = pending.kind,
                             .context = pending.context,
                             .waker_pid = pending.waker_pid,
                             .waker_tid = pending.waker_tid,
                             .rival = pending.rival,
                             .stack = trace_.slot_stacks[pending.stack_slot]});
  });
  join.finish();
}

void Loader::fill_name_slots(Recording& recording) {
  for (const auto& [key, slot] : name_slots_.entries()) {
    const Names::Kernel kernel =
        key.first == kNamedByKind
            ? Names::Kernel{name_of(static_cast<OperationKind>(key.second)), false}
            : recording.names.kernel(Emitter::from_key(key.first), key.second);
    if (kernel.cut_short) recording.lose("kernel names", "only their start was recorded", 1);
    trace_.slot_names[slot] = trace_.names.id(symbols::demangle(kernel.name));
  }
}

uint32_t Loader::find_or_add_device(const std::string& host, const DeviceIdentity& device,
                                    uint32_t id) {
  const auto [entry, is_new] = merge_.device_indexes.try_emplace({host, id}, trace_.devices.size());
  if (is_new)
    trace_.devices.push_back(
        {.id = id, .host = host, .name = device.name, .identity = device.identity});
  return entry->second;
}

std::vector<TracedGpu> Loader::fill_device_slots(Recording& recording) {
  // The order decides which device keeps a contested number, so it must not depend on the order of
  // records.
  std::vector<SlotAllocator::Entry> agents = device_slots_.entries();
  std::sort(agents.begin(), agents.end(),
            [](const auto& a, const auto& b) { return a.key < b.key; });
  std::vector<TracedGpu> gpus;
  gpus.reserve(agents.size());
  for (const auto& [key, slot] : agents)
    gpus.push_back({Emitter::from_key(key.first), static_cast<uint32_t>(key.second)});
  for (const PendingWork& pending : unfinished_) {
    if (find_gpu(gpus, pending.emitter(), pending.work.agent) == nullptr)
      gpus.push_back({pending.emitter(), pending.work.agent});
  }
  merge_.gpu_numbers.assign(recording, gpus);

  trace_.slot_pids.resize(trace_.slot_devices.size());
  trace_.slot_agents.resize(trace_.slot_devices.size());
  for (size_t i = 0; i < agents.size(); ++i) {
    const TracedGpu& gpu = gpus[i];
    pids_.insert(task(gpu.emitter.pid));
    trace_.slot_pids[agents[i].slot] = task(gpu.emitter.pid);
    trace_.slot_agents[agents[i].slot] = gpu.agent;
    trace_.slot_devices[agents[i].slot] = find_or_add_device(
        recording.host, recording.names.device(gpu.emitter, gpu.agent), gpu.number);
  }
  return gpus;
}

// Unfinished work does not widen the input's extent, since it may have been launched long before.
void Loader::add_unfinished(const Recording& recording, std::span<const TracedGpu> gpus) {
  for (const PendingWork& pending : unfinished_) {
    const perfdata::UnfinishedWork& work = pending.work;
    const uint64_t launched_at = work.launched_at + place_.shift;
    UnfinishedLaunch launch = {.launched_at = launched_at,
                               .seen_at = std::max(launched_at, launched_at + work.unfinished_ns),
                               .correlation = work.correlation,
                               .pid = task(work.pid),
                               .gpu = find_gpu(gpus, pending.emitter(), work.agent)->number,
                               .stack = trace_.slot_stacks[pending.stack_slot],
                               .family = pending.emitter().family,
                               .is_graph = work.is_graph != 0,
                               .may_have_finished = work.may_have_finished != 0,
                               .has_process_ended = work.has_process_ended != 0};
    if (work.kernel_id != 0) {
      launch.name = trace_.names.id(
          symbols::demangle(recording.names.kernel(pending.emitter(), work.kernel_id).name));
    }
    const auto device = merge_.device_indexes.find({recording.host, launch.gpu});
    if (device != merge_.device_indexes.end()) launch.device = device->second;
    pids_.insert(launch.pid);
    trace_.unfinished.push_back(launch);
  }
  if (!unfinished_.empty())
    std::ranges::stable_sort(trace_.unfinished, {}, &UnfinishedLaunch::launched_at);
}

// Copies what the recording says about itself, as opposed to its events.
void Loader::add_file_facts(Recording& recording) {
  for (Series& series : recording.series) {
    series.host = recording.host;
    trace_.series.push_back(series);
  }
  for (const perfdata::Loss& loss : recording.losses) trace_.losses.push_back(loss);
  for (const std::string& warning : recording.warnings) trace_.warnings.push_back(warning);
  for (const perfdata::EventCount& event : recording.events)
    trace_.events.push_back({.name = event.name,
                             .samples = event.samples,
                             .period = event.period,
                             .input = worker_.continues.value_or(trace_.inputs.size())});
  for (const auto& [tid, name] : recording.thread_names) trace_.thread_names[task(tid)] = name;
  for (Pause pause : recording.pauses) {
    pause.start += place_.shift;
    if (pause.end) *pause.end += place_.shift;
    trace_.pauses.push_back(pause);
  }
  for (const auto& [start, end] : recording.lost_times) {
    trace_.lost_times.push_back({recording.clock.to_boottime(start) + place_.shift,
                                 recording.clock.to_boottime(end) + place_.shift});
  }
  for (const auto& [start, end] : recording.lost_boottimes)
    trace_.lost_times.push_back({start + place_.shift, end + place_.shift});
  trace_.repeated_records += recording.repeats;
  trace_.simulated = trace_.simulated || recording.simulated;

  const bool is_first_input = trace_.inputs.empty();
  if (is_first_input) {
    const uint64_t start = trace_.extent.start - place_.shift;
    trace_.absent = std::move(recording.absent);
    trace_.perf_clock_offset = recording.clock.to_boottime(start) - start + place_.shift;
  }
}

void Loader::add_input(const Recording& recording, const std::string& name) {
  const size_t index = worker_.continues.value_or(trace_.inputs.size());
  for (const TaskId pid : pids_) trace_.input_by_pid.try_emplace(pid, index);
  merge_.windows.push_back(extent_);
  if (worker_.continues) {
    Input& input = trace_.inputs[index];
    input.file += ", " + name;
    input.pids.merge(pids_);
    input.extent = hull_of(input.extent, extent_);
    return;
  }
  merge_.id_spaces.push_back(place_.index);
  trace_.inputs.push_back({.file = name,
                           .host = recording.host,
                           .rank = recording.rank,
                           .world_size = recording.world_size,
                           .pids = std::move(pids_),
                           .import_format = recording.import_format,
                           .extent = extent_,
                           .dump_window = recording.dump_window,
                           .job_end = recording.job_end});
}

void Loader::finish(Recording recording, const std::string& name) {
  add_pending_events(recording);
  merge_.hosts.check_times(place_, extent_.end);
  add_stack_changes(trace_, storage_);
  fill_name_slots(recording);
  add_unfinished(recording, fill_device_slots(recording));
  std::optional<perfdata::DumpWindow>& window = recording.dump_window;
  if (window) {
    window->start = place_time(window->start);
    window->end = std::max(window->start, place_time(window->end));
  }
  trace_.extent = hull_of(trace_.extent, extent_);
  if (window) extent_ = {window->start, window->end};
  add_file_facts(recording);
  add_input(recording, name);
}

}  // namespace weave::timeline
