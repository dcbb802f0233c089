#include "analysis/present_threads.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/analyses.h"
#include "analysis/threads.h"
#include "analysis/wait_chains.h"
#include "base/glob.h"
#include "symbols/libraries.h"

namespace weave::analysis {
namespace {

using symbols::Frame;
using timeline::kNoStack;
using timeline::TaskId;

constexpr uint64_t kPresentNs = 200'000'000;

Interval last_part(Interval time, uint64_t ns) {
  return {time.end - std::min(ns, time.end - time.start), time.end};
}

uint64_t length_of(const IdleSlice& slice) { return slice.end - slice.start; }

// PyTorch has Gloo linked in, so no library's name shows that a thread is inside it.
bool is_of_torch_distributed(const Frame& frame) {
  return frame.file.ends_with("torch/distributed/distributed_c10d.py") ||
         frame.function.starts_with("gloo::") || frame.function.starts_with("c10d::ProcessGroup") ||
         frame.function.starts_with("c10d::Work::wait");
}

// MPI's functions are aliases of those of its profiling interface, whose names have a P in front.
std::string call_name(const Frame& frame) {
  const std::string name = frame.label();
  return name.starts_with("PMPI_") ? name.substr(1) : name;
}

// Such as cudaDeviceSynchronize, cuLaunchKernel, hipMemcpy and clFinish.
bool is_call_of_gpu_runtime(const Frame& frame) {
  return frame.kind == Frame::Kind::kNative &&
         is_listed("cuda[A-Z]* cu[A-Z]* hip[A-Z]* cl[A-Z]*", frame.function) &&
         symbols::library_of(frame.file) == symbols::Library::kRuntime;
}

// Whether the wait is the first that is known of its thread, so that a poll found it and its start
// was not seen. Where polls stand in for switches, the thread seems to be born just before.
bool was_found_under_way(std::span<const ThreadState> states, const ThreadState& wait) {
  if (&wait <= states.data() + 1) return true;
  return states[0].kind == ThreadState::Kind::kAbsent && wait.start - states[1].start <= 1;
}

}  // namespace

PresentThreads::PresentThreads(Analyses& analyses) : analyses_(analyses), trace_(analyses.trace) {}

std::span<const ThreadState> PresentThreads::states_of(TaskId tid) const {
  return timeline::equal_range_by(analyses_.gaps.threads().all_states(), tid, &ThreadState::tid);
}

std::optional<uint64_t> PresentThreads::exit_of(TaskId tid) const {
  const std::span<const ThreadState> states = states_of(tid);
  if (states.empty() || states.back().kind != ThreadState::Kind::kAbsent) return std::nullopt;
  return states.back().start;
}

timeline::ThreadOwner PresentThreads::owner_of(TaskId tid) const {
  const auto found = trace_.thread_owners.find(tid);
  return found != trace_.thread_owners.end() ? found->second : timeline::ThreadOwner{.pid = tid};
}

// The outermost frame of the call through which the stack waits for other ranks, or kNoFrame.
uint32_t PresentThreads::collective_call(StackId stack) {
  uint32_t call = analyses_.code.communication_call(stack);
  for (; stack != kNoStack; stack = trace_.stacks.caller(stack)) {
    if (is_of_torch_distributed(trace_.stacks.top(stack))) call = trace_.stacks.top_id(stack);
  }
  return call;
}

// A collective spins, yields and naps in turn, and that is all one activity.
PresentThreads::Key PresentThreads::key_of(const IdleSlice& slice) {
  const uint32_t collective = collective_call(slice.stack);
  const bool is_running = is_awake(slice.cause) || collective != kNoFrame;
  return {.cause = is_running ? Cause::kHostCompute : slice.cause,
          .where = analyses_.code.where(slice.stack),
          .collective = collective};
}

// Returns the longest slice of the present activity. Running time without a sample says nothing
// about where the thread was, so any sample outweighs it. A thread that gets a CPU at all is
// computing.
IdleSlice PresentThreads::present_slice(TaskId tid, Interval time) {
  std::vector<IdleSlice> slices;
  analyses_.gaps.threads().split(tid, last_part(time, kPresentNs), slices);
  std::map<Key, uint64_t> totals;
  uint64_t awake_ns = 0, blocked_ns = 0;
  for (const IdleSlice& slice : slices) {
    // A thread that is first seen when the dump polls it has no earlier state.
    if (slice.missing == MissingData::kNoThread) continue;
    (is_awake(slice.cause) ? awake_ns : blocked_ns) += length_of(slice);
    if (slice.stack != kNoStack) totals[key_of(slice)] += length_of(slice);
  }
  const auto weight = [&](const IdleSlice& slice) {
    return std::tuple(slice.missing != MissingData::kNoThread,
                      is_awake(slice.cause) == (awake_ns > blocked_ns),
                      slice.stack != kNoStack ? totals[key_of(slice)] : 0,
                      slice.cause != Cause::kCpuStarved, length_of(slice));
  };
  if (slices.empty()) return {.missing = MissingData::kNoThread};
  return *std::ranges::max_element(slices, {}, weight);
}

// Goes back for as long as the thread did the same, apart from the brief runs between two retries
// of a wait. A call of the GPU runtime is progress, however brief.
uint64_t PresentThreads::start_of(const IdleSlice& present, Interval time) {
  constexpr uint64_t kLongestRetryNs = 20'000'000, kStepNs = 1'000'000'000, kMostSteps = 3600;
  const Key key = key_of(present);
  const bool only_computes = key.cause == Cause::kHostCompute && key.collective == kNoFrame;
  uint64_t start = present.start, end = present.start;
  std::vector<IdleSlice> slices;
  for (uint64_t step = 0; step < kMostSteps && end > time.start; ++step) {
    const Interval part = last_part({time.start, end}, kStepNs);
    slices.clear();
    analyses_.gaps.threads().split(present.tid, part, slices);
    for (auto slice = slices.rbegin(); slice != slices.rend(); ++slice) {
      const bool is_unsampled = is_awake(slice->cause) && slice->stack == kNoStack;
      if (only_computes ? is_awake(slice->cause) : key_of(*slice) == key) {
        start = slice->start;
      } else if (slice->cause == Cause::kApiCall ||
                 (slice->cause != Cause::kCpuStarved && !is_unsampled &&
                  start - slice->start > kLongestRetryNs)) {
        return start;
      }
    }
    end = part.start;
  }
  return start;
}

std::optional<PresentThread> PresentThreads::describe(TaskId tid, Interval time) {
  const IdleSlice present = present_slice(tid, time);
  if (present.missing == MissingData::kNoThread || exit_of(tid).value_or(UINT64_MAX) < time.end)
    return std::nullopt;
  const timeline::ThreadOwner owner = owner_of(tid);
  const timeline::Input& input = trace_.inputs[owner.input];
  const auto name = trace_.thread_names.find(tid);
  PresentThread thread = {.pid = trace_.local_id(owner.pid),
                          .tid = trace_.local_id(tid),
                          .name = name != trace_.thread_names.end() ? name->second : "",
                          .host = input.host,
                          .cause = present.cause,
                          .place = analyses_.code.place_of(present.stack)};
  if (present.cause == Cause::kApiCall && present.call != kNoName)
    thread.call = trace_.names.text(present.call);
  if (trace_.inputs.size() > 1) thread.rank = input.rank.value_or(owner.input);
  if (const uint32_t call = collective_call(present.stack); call != kNoFrame)
    thread.collective = call_name(trace_.stacks.frames()[call]);
  for (StackId at = present.stack; at != kNoStack; at = trace_.stacks.caller(at)) {
    const Frame& frame = trace_.stacks.top(at);
    thread.stack.push_back(Place::of(frame));
    if (frame.kind == Frame::Kind::kKernel) ++thread.kernel_frames;
    // A call is recorded only when it returns, so only the stack shows one that hangs.
    if (is_call_of_gpu_runtime(frame)) thread.call = frame.label();
  }

  uint64_t start = start_of(present, time);
  thread.may_be_longer = start <= time.start;
  const std::span<const ThreadState> states = states_of(tid);
  const auto next = std::ranges::upper_bound(states, present.start, {}, &ThreadState::start);
  thread.is_blocked = !states.empty() && next[-1].kind == ThreadState::Kind::kBlocked;
  // A dump has the start of a wait even if that was before its window.
  if (thread.is_blocked && next[-1].start <= start) {
    start = next[-1].start;
    thread.may_be_longer = was_found_under_way(states, next[-1]);
  }
  thread.ns = time.end - start;
  return thread;
}

TaskId PresentThreads::giver_of(TaskId tid, Interval time) {
  std::vector<IdleSlice> slices;
  analyses_.gaps.chains().split(owner_of(tid).pid, tid, last_part(time, kPresentNs), slices);
  std::map<TaskId, uint64_t> totals;
  for (const IdleSlice& slice : slices) totals[slice.tid] += length_of(slice);
  TaskId giver = tid;
  for (const IdleSlice& slice : slices) {
    if (totals[slice.tid] > totals[giver]) giver = slice.tid;
  }
  return giver;
}

// The thread that last ended a wait at the same line, or 0.
TaskId PresentThreads::last_waker(const IdleSlice& wait) {
  const uint32_t where = analyses_.code.where(wait.stack);
  if (where == kNoFrame || wait.cause == Cause::kSleep) return 0;
  const std::span<const ThreadState> states = states_of(wait.tid);
  for (auto state = states.rbegin(); state != states.rend(); ++state) {
    // The waker of the present wait itself is whoever killed the job.
    if (state->start > wait.start) continue;
    const bool has_ended = state != states.rbegin() && state[-1].start <= wait.start;
    if (has_ended && state->kind == ThreadState::Kind::kBlocked && state->waker_tid != 0 &&
        state->cause != Cause::kGilWait && analyses_.code.where(state->stack) == where)
      return state->waker_tid;
  }
  return 0;
}

std::vector<AwaitedThread> PresentThreads::awaited_by(TaskId tid, Interval time) {
  constexpr size_t kMostAwaited = 3;
  std::vector<AwaitedThread> awaited;
  for (std::set<TaskId> seen = {tid}; awaited.size() < kMostAwaited;) {
    const IdleSlice wait = present_slice(tid, time);
    if (is_awake(wait.cause)) break;
    const bool is_guess = wait.cause != Cause::kGilWait;
    tid = is_guess ? last_waker(wait) : wait.waker_tid;
    if (!trace_.thread_owners.contains(tid)) break;
    if (is_guess) tid = giver_of(tid, time);
    const std::optional<PresentThread> thread = describe(tid, time);
    if (!thread || !seen.insert(tid).second) break;
    awaited.push_back({*thread, is_guess});
  }
  return awaited;
}

}  // namespace weave::analysis
