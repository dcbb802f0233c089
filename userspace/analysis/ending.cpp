#include "analysis/ending.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "analysis/analyses.h"
#include "analysis/present_threads.h"
#include "analysis/sort_rows.h"

namespace weave::analysis {
namespace {

using perfdata::DumpCause;
using timeline::GpuSlice;
using timeline::Input;
using timeline::TaskId;
using timeline::UnfinishedLaunch;

// Without a trigger, a stall is a hang if it has lasted this long, and twice as long as any that
// the process came out of.
constexpr uint64_t kShortestHangNs = 1'000'000'000;
// How long a process takes to go once it has been killed.
constexpr uint64_t kUsualExitNs = 300'000'000;
// CUPTI holds back a buffer of this many records behind one that is unfinished.
constexpr size_t kMostHeldBack = 64;

uint64_t time_since(uint64_t start, uint64_t end) { return end - std::min(start, end); }

bool has_cause(const Input& input, DumpCause cause) {
  return input.dump_window && input.dump_window->cause == cause;
}

bool was_stall_trigger(const Input& input) {
  return has_cause(input, DumpCause::kIdleGpu) || has_cause(input, DumpCause::kUnfinishedWork);
}

// A job that has exited normally did not hang, and a recording that does not say may be of one.
bool may_end_in_hang(const Input& input) {
  if (was_stall_trigger(input) || has_cause(input, DumpCause::kRequest)) return true;
  return input.job_end && (input.job_end->is_running != 0 || input.job_end->status != 0);
}

// A process that uses a GPU or, in an input without one, any process.
struct Process {
  TaskId pid = 0;
  size_t input = 0;
  std::map<uint32_t, const GpuSlice*> last_work = {};  // By the index of the device.
  std::vector<const UnfinishedLaunch*> unfinished = {};
  uint64_t longest_pause_ns = 0;  // Between the ends of two pieces of its work.
  ProcessEnd end = {};

  const GpuSlice* latest_work() const {
    const GpuSlice* latest = nullptr;
    for (const auto& [device, slice] : last_work) {
      if (latest == nullptr || slice->end > latest->end) latest = slice;
    }
    return latest;
  }
};

class EndingFinder {
 public:
  explicit EndingFinder(Analyses& analyses)
      : analyses_(analyses), trace_(analyses.trace), threads_(analyses) {}

  Ending find();

 private:
  bool is_selected(const Input& input) const;
  std::optional<uint32_t> rank_of(size_t input) const;
  const timeline::ThreadSlice* call_of(const UnfinishedLaunch& launch) const;
  UnfinishedRow row_of(const UnfinishedLaunch& launch);

  void list_processes();
  bool is_any_stalled() const;
  void add_work();
  uint64_t last_instant(const Process& process, TaskId tid, uint64_t stalled_since);
  void describe_stuck_work(Process& process);
  void describe_idle_gpu(Process& process) const;
  void describe(Process& process);
  void add_hang();
  void add_ranks(const Process& first);
  void add_threads();

  Analyses& analyses_;
  const timeline::Trace& trace_;
  PresentThreads threads_;
  std::map<TaskId, Process> processes_;
  Ending ending_;
};

bool EndingFinder::is_selected(const Input& input) const {
  return input.extent.start < input.extent.end &&
         analyses_.selection.has_time(input.extent.end - 1);
}

std::optional<uint32_t> EndingFinder::rank_of(size_t input) const {
  if (trace_.inputs.size() == 1) return std::nullopt;
  return trace_.inputs[input].rank.value_or(input);
}

const timeline::ThreadSlice* EndingFinder::call_of(const UnfinishedLaunch& launch) const {
  return trace_.launch_of({.start = launch.launched_at,
                           .correlation = launch.correlation,
                           .pid = launch.pid,
                           .family = launch.family});
}

UnfinishedRow EndingFinder::row_of(const UnfinishedLaunch& launch) {
  const Input& input = *trace_.input_of(launch.pid);
  const StackId stack =
      launch.stack != timeline::kNoStack ? launch.stack : analyses_.gaps.stack_of(call_of(launch));
  // The recorder looks only now and then whether a process lives, but the trace has its exit.
  const uint64_t seen_at = launch.has_process_ended
                               ? threads_.exit_of(launch.pid).value_or(launch.seen_at)
                               : launch.seen_at;
  return {.pid = trace_.local_id(launch.pid),
          .gpu = launch.gpu,
          .host = input.host,
          .rank = rank_of(static_cast<size_t>(&input - trace_.inputs.data())),
          .name = launch.name != UnfinishedLaunch::kUnknown ? trace_.names.text(launch.name) : "",
          .is_graph = launch.is_graph,
          .may_have_finished = launch.may_have_finished,
          .launched_at = launch.launched_at,
          .ns = time_since(launch.launched_at, seen_at),
          .launched_by = analyses_.code.place_of(stack)};
}

void EndingFinder::list_processes() {
  std::set<size_t> inputs_with_work;
  const auto add = [&](TaskId pid, size_t input) {
    if (analyses_.selection.has_gpu_of(pid) && is_selected(trace_.inputs[input]))
      processes_.try_emplace(pid, Process{.pid = pid, .input = input});
  };
  const auto add_gpu_user = [&](TaskId pid) {
    const auto input = static_cast<size_t>(trace_.input_of(pid) - trace_.inputs.data());
    inputs_with_work.insert(input);
    add(pid, input);
  };
  for (const TaskId pid : trace_.slot_pids) add_gpu_user(pid);
  for (const UnfinishedLaunch& launch : trace_.unfinished) {
    add_gpu_user(launch.pid);
    if (const auto process = processes_.find(launch.pid); process != processes_.end())
      process->second.unfinished.push_back(&launch);
  }
  for (const auto& [tid, owner] : trace_.thread_owners) {
    if (tid == owner.pid && !inputs_with_work.contains(owner.input) &&
        !threads_.states_of(tid).empty())
      add(tid, owner.input);
  }
}

// This looks only at the work that began in the last second of each input, so that a job that was
// busy to the end costs next to nothing.
bool EndingFinder::is_any_stalled() const {
  const std::span<const GpuSlice> work = trace_.gpu_slices;
  return std::ranges::any_of(processes_, [&](const auto& entry) {
    const Input& input = trace_.inputs[entry.second.input];
    if (!may_end_in_hang(input)) return false;
    const GpuSlice recent = {.start = time_since(kShortestHangNs, input.extent.end)};
    return was_stall_trigger(input) ||
           std::none_of(std::lower_bound(work.begin(), work.end(), recent), work.end(),
                        [&](const GpuSlice& slice) { return slice.pid == entry.first; });
  });
}

void EndingFinder::add_work() {
  for (const GpuSlice& slice : trace_.gpu_slices) {
    const auto found = processes_.find(slice.pid);
    if (found == processes_.end() || !analyses_.selection.has_owner(slice)) continue;
    Process& process = found->second;
    // The work that a dump carries over may be from long before the next.
    const GpuSlice* latest = process.latest_work();
    if (latest != nullptr && latest->end >= trace_.inputs[process.input].extent.start)
      process.longest_pause_ns =
          std::max(process.longest_pause_ns, time_since(latest->end, slice.end));
    const GpuSlice*& last = process.last_work[trace_.device_of(slice)];
    if (last == nullptr || slice.end > last->end) last = &slice;
  }
}

// A process that is ended first wakes up, and may run its handlers and free its memory. So it is
// described as it was at the end of its longest wait or, if it did not wait, a little before its
// exit.
uint64_t EndingFinder::last_instant(const Process& process, TaskId tid, uint64_t stalled_since) {
  const uint64_t end = trace_.inputs[process.input].extent.end;
  const uint64_t exit = threads_.exit_of(process.pid).value_or(UINT64_MAX);
  if (exit > end) return end;
  const std::span<const ThreadState> states = threads_.states_of(tid);
  for (size_t next = states.size(); next > 1 && states[next - 1].start > stalled_since; --next) {
    const ThreadState& state = states[next - 2];
    const uint64_t state_end = states[next - 1].start;
    if (state.kind == ThreadState::Kind::kBlocked &&
        2 * (state_end - state.start) > time_since(stalled_since, exit))
      return state_end;
  }
  return exit - std::min(kUsualExitNs, time_since(stalled_since, exit) / 2);
}

void EndingFinder::describe_stuck_work(Process& process) {
  ProcessEnd& end = process.end;
  end.stuck = row_of(*process.unfinished[0]);
  end.candidates = 0;
  for (const UnfinishedLaunch* launch : process.unfinished) {
    const bool is_named = launch->name != UnfinishedLaunch::kUnknown;
    if (end.collective.empty() && is_named && analyses_.collective_kernels.has_name(launch->name))
      end.collective = trace_.names.text(launch->name);
    if (++end.candidates == kMostHeldBack || !launch->may_have_finished) break;
  }
}

// Of the GPUs that have been idle for long enough, the last to have had work says when the job
// stopped.
void EndingFinder::describe_idle_gpu(Process& process) const {
  const Input& input = trace_.inputs[process.input];
  ProcessEnd& end = process.end;
  for (const auto& [device, slice] : process.last_work) {
    const uint64_t idle_ns = time_since(slice->end, end.time);
    const bool has_work =
        std::ranges::count(process.unfinished, device, &UnfinishedLaunch::device) > 0;
    const bool is_trigger =
        was_stall_trigger(input) && idle_ns >= input.dump_window->trigger_ns / 2;
    const bool is_long = slice == process.latest_work() && process.unfinished.empty() &&
                         idle_ns >= std::max(kShortestHangNs, 2 * process.longest_pause_ns);
    if (has_work || !(is_trigger || is_long) || (end.idle_gpu && idle_ns > end.stalled_ns))
      continue;
    end.idle_gpu = trace_.devices[device].id;
    end.stalled_ns = idle_ns;
  }
}

void EndingFinder::describe(Process& process) {
  const Input& input = trace_.inputs[process.input];
  const GpuSlice* last_work = process.latest_work();
  const UnfinishedLaunch* oldest = process.unfinished.empty() ? nullptr : process.unfinished[0];
  const uint64_t stalled_since =
      std::max(last_work != nullptr ? last_work->end : input.extent.start,
               oldest != nullptr ? oldest->launched_at : 0);
  const timeline::ThreadSlice* call = oldest != nullptr      ? call_of(*oldest)
                                      : last_work != nullptr ? trace_.launch_of(*last_work)
                                                             : nullptr;
  TaskId tid = call != nullptr ? call->tid : process.pid;
  ProcessEnd& end = process.end;
  end = {.pid = trace_.local_id(process.pid),
         .host = input.host,
         .rank = rank_of(process.input),
         .time = last_instant(process, process.pid, stalled_since)};
  const Interval time = {std::min(input.extent.start, end.time), end.time};
  tid = threads_.giver_of(tid, time);
  end.thread = threads_.describe(tid, time);
  if (!end.thread) end.thread = threads_.describe(tid = process.pid, time);
  if (end.thread) end.awaited = threads_.awaited_by(tid, time);

  // A process that exited well before its job did was not part of the hang.
  constexpr uint64_t kLongestTeardownNs = 10'000'000'000;
  const uint64_t exit = threads_.exit_of(process.pid).value_or(UINT64_MAX);
  const bool has_job_failed = input.job_end && input.job_end->status != 0;
  end.has_exited = exit <= input.extent.end;
  if (!may_end_in_hang(input) ||
      (end.has_exited && (!has_job_failed || input.extent.end - exit > kLongestTeardownNs)))
    return;

  const bool is_stuck =
      oldest != nullptr &&
      ((was_stall_trigger(input) && row_of(*oldest).ns >= input.dump_window->trigger_ns / 2) ||
       time_since(stalled_since, end.time) >=
           std::max(kShortestHangNs, 2 * process.longest_pause_ns));
  if (is_stuck) {
    describe_stuck_work(process);
    end.stalled_ns = end.stuck->ns;
  } else {
    describe_idle_gpu(process);
  }
  if (end.collective.empty() && end.thread) end.collective = end.thread->collective;
  const bool has_no_gpu = last_work == nullptr && oldest == nullptr;
  if (has_no_gpu && !end.collective.empty() && end.thread->ns >= kShortestHangNs)
    end.stalled_ns = end.thread->ns;
  if (end.stalled_ns != 0) end.has_exited = false;
}

// With several inputs each is a rank, and its launcher's processes are none. In a single input, the
// ranks are the processes that use a GPU or, if none does, the living ones that are named alike.
void EndingFinder::add_ranks(const Process& first) {
  const auto weight = [](const Process& process) {
    const GpuSlice* work = process.latest_work();
    return std::tuple(!process.end.collective.empty(), !process.end.has_exited,
                      work != nullptr ? work->end : 0,
                      process.end.thread && process.end.thread->place.line != 0, ~process.pid);
  };
  if (trace_.inputs.size() == 1) {
    for (const auto& [pid, process] : processes_) {
      const bool uses_gpu = !process.last_work.empty() || !process.unfinished.empty();
      const bool is_alike = process.end.thread && first.end.thread && !process.end.has_exited &&
                            process.end.thread->name == first.end.thread->name;
      if (&process != &first && (uses_gpu || is_alike)) ending_.hang.push_back(process.end);
    }
    return;
  }
  // Of several dumps of one rank, the processes are the same.
  std::map<uint32_t, const Process*> by_rank;
  for (const auto& [pid, process] : processes_) {
    const Process*& chosen = by_rank[*process.end.rank];
    if (chosen == nullptr || weight(process) > weight(*chosen)) chosen = &process;
  }
  for (const auto& [rank, process] : by_rank) {
    if (rank != first.end.rank) ending_.hang.push_back(process->end);
  }
  uint32_t world_size = by_rank.rbegin()->first + 1;
  for (const Input& input : trace_.inputs)
    world_size = std::max(world_size, input.world_size.value_or(0));
  ending_.missing_ranks = world_size - std::min<uint32_t>(world_size, by_rank.size());
}

// A wait for other ranks says most, and then work that is stuck. Among equals, the process that
// stopped first is the likeliest to have stopped the others.
void EndingFinder::add_hang() {
  add_work();
  const auto weight = [](const Process& process) {
    const ProcessEnd& end = process.end;
    return std::tuple(!end.collective.empty(), end.stuck.has_value(), end.stalled_ns);
  };
  const Process* first = nullptr;
  bool is_any_at_work = false;
  for (auto& [pid, process] : processes_) {
    describe(process);
    const ProcessEnd& end = process.end;
    if (end.stalled_ns != 0 && (first == nullptr || weight(process) > weight(*first)))
      first = &process;
    if (end.stalled_ns == 0 && !end.has_exited && !process.last_work.empty()) is_any_at_work = true;
  }
  if (first == nullptr) return;
  // A process may be done with its GPU while the rest of the job goes on.
  const Input& input = trace_.inputs[first->input];
  const bool is_only_idle = first->end.collective.empty() && !first->end.stuck;
  if (is_any_at_work && is_only_idle && !was_stall_trigger(input)) return;
  ending_.hang.push_back(first->end);
  ending_.exit_status = input.job_end ? input.job_end->status : 0;
  if (ending_.has_hang_in_collective()) add_ranks(*first);
}

// If the job was ended, its threads are shown as they were before that.
void EndingFinder::add_threads() {
  std::vector<uint64_t> ends;
  ends.reserve(trace_.inputs.size());
  for (const Input& input : trace_.inputs) ends.push_back(input.extent.end);
  for (const auto& [pid, process] : processes_) {
    if (process.end.stalled_ns != 0)
      ends[process.input] = std::min(ends[process.input], process.end.time);
  }
  for (const auto& [tid, owner] : trace_.thread_owners) {
    const Input& input = trace_.inputs[owner.input];
    if (!is_selected(input) || !analyses_.selection.has_process(owner.pid)) continue;
    // perf also names processes that are not the job's, and its own.
    if (threads_.states_of(owner.pid).empty() && !processes_.contains(owner.pid)) continue;
    uint64_t end = ends[owner.input];
    // The threads of a job that is killed do not all exit at the same instant.
    const uint64_t exit = threads_.exit_of(tid).value_or(UINT64_MAX);
    if (end < input.extent.end && exit < end && end - exit < kUsualExitNs) end = exit;
    const Interval time = {std::min(input.extent.start, end), end};
    if (std::optional<PresentThread> thread = threads_.describe(tid, time))
      ending_.threads.push_back(std::move(*thread));
  }
  sort_rows(ending_.threads,
            [](const PresentThread& a, const PresentThread& b) { return a.ns > b.ns; });
}

Ending EndingFinder::find() {
  bool wants_threads = false;
  for (const Input& input : trace_.inputs) {
    if (input.dump_window) ending_.windows.push_back({input.file, *input.dump_window});
    wants_threads =
        wants_threads || was_stall_trigger(input) || has_cause(input, DumpCause::kRequest);
  }
  for (const UnfinishedLaunch& launch : trace_.unfinished) {
    if (analyses_.selection.has_gpu_of(launch.pid) && is_selected(*trace_.input_of(launch.pid)))
      ending_.unfinished.push_back(row_of(launch));
  }
  if (std::ranges::none_of(trace_.inputs, may_end_in_hang)) return std::move(ending_);
  list_processes();
  if (is_any_stalled()) add_hang();
  if (wants_threads || !ending_.hang.empty()) add_threads();
  return std::move(ending_);
}

}  // namespace

Ending explain_ending(Analyses& analyses) { return EndingFinder(analyses).find(); }

}  // namespace weave::analysis
