#include "analysis/threads.h"

#include <algorithm>
#include <utility>

#include "base/partition_near.h"

namespace weave::analysis {
namespace {

using timeline::CpuSample;
using timeline::Interval;
using timeline::kNoStack;
using timeline::StackChange;
using timeline::StackId;
using timeline::TaskId;
using timeline::ThreadSlice;

// A sample that is further from an instant than this says nothing about it.
constexpr uint64_t kMaxSampleDistanceNs = 50'000'000;

MissingData why_no_states(const timeline::Trace& trace) {
  for (const timeline::Input& input : trace.inputs) {
    if (!input.is_imported()) return MissingData::kContextSwitches;
  }
  return MissingData::kStatesInAnImport;
}

// Calls visit(state, part) for each of a thread's states that overlaps `time`.
template <class Visit>
void for_each_state(std::span<const ThreadState> states, size_t& hint, Interval time, Visit visit) {
  // The first state starts at 0, so there is always one before `next`.
  size_t next = partition_near(states, hint,
                               [&](const ThreadState& state) { return state.start <= time.start; });
  for (uint64_t start = time.start; start < time.end; ++next) {
    const uint64_t end = next < states.size() ? std::min(time.end, states[next].start) : time.end;
    visit(states[next - 1], Interval{start, end});
    start = end;
  }
  hint = next;
}

size_t first_change_after(std::span<const StackChange> changes, size_t hint, uint64_t time) {
  return partition_near(changes, hint,
                        [&](const StackChange& change) { return change.time <= time; });
}

StackId stack_before(std::span<const StackChange> changes, size_t index) {
  return index == 0 ? kNoStack : changes[index - 1].stack;
}

// A call such as fsync may wait for the disk thousands of times, and run for a few microseconds in
// between. Polls are too slow to catch those runs. Returns the call's stack if `run` is one of
// them.
StackId call_between_disk_waits(const symbols::Stacks& stacks, std::span<const ThreadState> states,
                                const ThreadState& run) {
  constexpr uint64_t kLongestRunNs = 50'000;
  const auto index = static_cast<size_t>(&run - states.data());
  if (index == 0 || index + 1 == states.size()) return kNoStack;
  const ThreadState &before = states[index - 1], &after = states[index + 1];
  if (before.cause != Cause::kDiskWait || after.stack != before.stack ||
      after.start - run.start > kLongestRunNs)
    return kNoStack;
  StackId stack = before.stack;
  while (stack != kNoStack && stacks.top(stack).kind == symbols::Frame::Kind::kKernel)
    stack = stacks.caller(stack);
  return stack;
}

// The instant from which the next sample is nearer than the one at `index`.
uint64_t end_of_reach(const std::vector<const CpuSample*>& samples, size_t index) {
  if (index + 1 == samples.size()) return UINT64_MAX;
  return samples[index]->time / 2 + samples[index + 1]->time / 2;
}

bool needs_sample(const IdleSlice& slice) {
  return slice.cause == Cause::kHostCompute ||
         (slice.cause == Cause::kApiCall && slice.stack == kNoStack);
}

// The part of one sampling period that the run did not spend computing, or in a call whose stack
// is unknown.
uint64_t spare_part_of(uint64_t period_ns, const std::vector<IdleSlice>& run) {
  uint64_t computed_ns = 0;
  for (const IdleSlice& slice : run) {
    if (needs_sample(slice)) computed_ns += slice.end - slice.start;
  }
  return period_ns - std::min(period_ns, computed_ns);
}

}  // namespace

Threads::Threads(const timeline::Trace& trace)
    : trace_(trace),
      why_no_states_(why_no_states(trace)),
      states_(std::make_shared<ThreadStates>(trace)),
      outermost_call_storage_(std::make_shared<SpillSorter<uint32_t>>()),
      computing_causes_(trace.stacks.size(), Cause::kUnknown) {
  // A runtime's call may contain calls to the driver. The user knows only the outermost one.
  const ThreadSlice* outer = nullptr;
  for (const ThreadSlice& call : trace.calls) {
    if (outer != nullptr && outer->tid == call.tid && call.end <= outer->end) continue;
    outer = &call;
    outermost_call_storage_->add(static_cast<uint32_t>(&call - trace.calls.data()));
  }
  outermost_calls_ = outermost_call_storage_->sorted();
}

Threads::Threads(const Threads& other) = default;
Threads::~Threads() = default;

Threads::Thread& Threads::find_thread(TaskId tid) {
  Thread& thread = threads_[{tid, 0}];
  if (thread.is_looked_up) return thread;
  thread.is_looked_up = true;
  thread.states = states_->of(tid);
  thread.outermost_calls = timeline::equal_range_by(
      outermost_calls_, tid, [&](uint32_t index) { return trace_.calls[index].tid; });
  thread.samples = timeline::equal_range_by(trace_.python_samples, tid, &CpuSample::tid);
  thread.has_python_samples = !thread.samples.empty();
  if (!thread.has_python_samples)
    thread.samples = timeline::equal_range_by(trace_.samples, tid, &CpuSample::tid);
  thread.stack_changes = timeline::equal_range_by(trace_.stack_changes, tid, &StackChange::tid);
  return thread;
}

std::span<const CpuSample> Threads::samples_in(Thread& thread, Interval time) {
  const auto first_from = [&](uint64_t instant) {
    thread.sample_hint =
        partition_near(thread.samples, thread.sample_hint,
                       [&](const CpuSample& sample) { return sample.time < instant; });
    return thread.sample_hint;
  };
  const size_t begin = first_from(time.start);
  const size_t end = first_from(time.end);
  return thread.samples.subspan(begin, end - begin);
}

// The CPU time that the sample stands for, or 0 if it is not one of a clock.
uint64_t Threads::sample_ns(const Thread& thread, const CpuSample& sample) const {
  if (thread.has_python_samples) return sample.period;
  const timeline::TraceEvent& event = trace_.events[sample.event];
  if (event.backtrace_ns == 0) return event.sample_ns;
  return trace_.stacks.caller(sample.stack) != kNoStack ? event.backtrace_ns : 0;
}

Cause Threads::cause_of_computing(StackId stack) {
  Cause& cause = computing_causes_[stack];
  if (cause != Cause::kUnknown) return cause;
  while (stack != kNoStack &&
         trace_.stacks.top(stack).kind != symbols::Frame::Kind::kGarbageCollection)
    stack = trace_.stacks.caller(stack);
  return cause = stack != kNoStack ? Cause::kGc : Cause::kHostCompute;
}

StackId Threads::stack_near(TaskId tid, Interval run) {
  Thread& thread = find_thread(tid);
  if (thread.samples.empty()) return kNoStack;
  const CpuSample* nearest = samples_in(thread, {run.start, run.start}).data();
  const bool is_past_last = nearest == thread.samples.data() + thread.samples.size();
  if (is_past_last || (nearest != thread.samples.data() &&
                       run.start - nearest[-1].time < nearest->time - run.start))
    --nearest;
  const uint64_t distance = std::max(nearest->time, run.start) - std::min(nearest->time, run.start);
  // A thread that only ever runs briefly has few samples, and those have to speak for all its runs.
  const bool is_brief = run.end - run.start < sample_ns(thread, *nearest);
  return is_brief || distance <= kMaxSampleDistanceNs ? nearest->stack : kNoStack;
}

StackId Threads::stack_of(const ThreadSlice& call) {
  const StackId recorded = trace_.stack_of(call);
  if (recorded != kNoStack || trace_.stack_changes.empty()) return recorded;
  // An import records no stack with a call, but it may show which function the thread was in.
  Thread& thread = find_thread(call.tid);
  thread.stack_change_hint =
      first_change_after(thread.stack_changes, thread.stack_change_hint, call.start);
  return stack_before(thread.stack_changes, thread.stack_change_hint);
}

// A run is a stretch of slices during which the thread stayed at one task, so that its samples are
// a fair guide to all of it. The run here is the slices from `run_begin` to the end.
//
// Each instant of the run that has no stack yet gets the stack of the run's nearest sample, so
// slices are cut halfway between samples. A run without samples is left as it is. Only samples of a
// clock count, because those of other events, such as page faults, are not spread evenly in time.
void Threads::fill_stacks_from_samples(Thread& thread, size_t run_begin,
                                       std::vector<IdleSlice>& slices) {
  if (run_begin == slices.size()) return;
  clock_samples_.clear();
  for (const CpuSample& sample : samples_in(thread, {slices[run_begin].start, slices.back().end})) {
    if (sample_ns(thread, sample) != 0) clock_samples_.push_back(&sample);
  }
  if (clock_samples_.empty()) return;

  // The run is taken off the list, and then put back in smaller slices.
  const auto run_in_list = slices.begin() + static_cast<ptrdiff_t>(run_begin);
  run_.assign(run_in_list, slices.end());
  slices.erase(run_in_list, slices.end());

  // The run's first slice of computing carries the spare time for all of it.
  uint64_t spare_ns = spare_part_of(sample_ns(thread, *clock_samples_[0]), run_);
  size_t nearest = 0;
  for (const IdleSlice& whole : run_) {
    if (whole.stack != kNoStack) {
      slices.push_back(whole);
      continue;
    }
    for (IdleSlice part = whole; part.start < whole.end; part.start = part.end) {
      while (end_of_reach(clock_samples_, nearest) <= part.start) ++nearest;
      part.end = std::min(whole.end, end_of_reach(clock_samples_, nearest));
      part.stack = clock_samples_[nearest]->stack;
      if (whole.cause == Cause::kHostCompute) part.cause = cause_of_computing(part.stack);
      if (needs_sample(whole)) part.spare_sample_ns = std::exchange(spare_ns, 0);
      append(slices, part);
    }
  }
}

// Inside an API call, a thread that is waiting for a CPU is cpu_starved. All other time is
// api_call, whether the thread ran or slept. The stack is the call's own if it has one, or else the
// one with which the thread left its CPU, or else that of a sample. The whole call is one run.
void Threads::split_inside_call(Thread& thread, Interval time, const ThreadSlice& call,
                                std::vector<IdleSlice>& slices) {
  if (time.start >= time.end) return;
  const StackId call_stack = stack_of(call);
  if (thread.states.empty()) {
    append(slices, {.start = time.start,
                    .end = time.end,
                    .cause = Cause::kApiCall,
                    .stack = call_stack,
                    .call = call.name});
    return;
  }
  const size_t run_begin = slices.size();
  const auto add_slice = [&](const ThreadState& state, Interval part) {
    const bool is_starved = state.kind == ThreadState::Kind::kRunnable;
    append(slices, {.start = part.start,
                    .end = part.end,
                    .cause = is_starved ? Cause::kCpuStarved : Cause::kApiCall,
                    .stack = call_stack != kNoStack ? call_stack : state.stack,
                    .call = is_starved ? kNoName : call.name,
                    .rival = state.rival});
  };
  for_each_state(thread.states, thread.state_hint, time, add_slice);
  fill_stacks_from_samples(thread, run_begin, slices);
}

// Outside API calls, the thread's state alone gives the cause. Preemption does not end a run,
// because the thread carries on where it was stopped. A sleep or an unknown state does end it.
void Threads::split_between_calls(Thread& thread, Interval time, std::vector<IdleSlice>& slices) {
  if (time.start >= time.end) return;
  if (thread.states.empty()) return split_without_states(thread, time, slices);

  size_t run_begin = slices.size();
  const auto add_slice = [&](const ThreadState& state, Interval part) {
    IdleSlice slice = {.start = part.start, .end = part.end, .stack = state.stack};
    bool ends_run = false;
    switch (state.kind) {
      case ThreadState::Kind::kRunning:
        slice.cause = Cause::kHostCompute;
        if (thread.has_python_samples)
          slice.stack = call_between_disk_waits(trace_.stacks, thread.states, state);
        break;
      case ThreadState::Kind::kRunnable:
        slice.cause = Cause::kCpuStarved;
        slice.rival = state.rival;
        break;
      case ThreadState::Kind::kBlocked:
      case ThreadState::Kind::kAbsent:
        slice.cause = state.cause;
        slice.missing =
            state.kind == ThreadState::Kind::kAbsent ? MissingData::kNoThread : state.missing;
        slice.waker_pid = state.waker_pid;
        slice.waker_tid = state.waker_tid;
        ends_run = true;
        break;
      case ThreadState::Kind::kUnknown:
        slice.missing = why_no_states_;
        ends_run = true;
        break;
    }
    if (ends_run) fill_stacks_from_samples(thread, run_begin, slices);
    append(slices, slice);
    if (ends_run) run_begin = slices.size();
  };
  for_each_state(thread.states, thread.state_hint, time, add_slice);
  fill_stacks_from_samples(thread, run_begin, slices);
}

// Without states the cause is unknown. An import may still show which function the thread was in,
// so the time is cut wherever that changes.
void Threads::split_without_states(Thread& thread, Interval time,
                                   std::vector<IdleSlice>& slices) const {
  const std::span<const StackChange> changes = thread.stack_changes;
  size_t next = first_change_after(changes, thread.stack_change_hint, time.start);
  for (uint64_t start = time.start; start < time.end; ++next) {
    const uint64_t end = next < changes.size() ? std::min(time.end, changes[next].time) : time.end;
    append(slices, {.start = start,
                    .end = end,
                    .cause = Cause::kUnknown,
                    .stack = stack_before(changes, next),
                    .missing = why_no_states_});
    start = end;
  }
  thread.stack_change_hint = next;
}

// The time is first cut where the thread enters and leaves its outermost API calls. Each part is
// then cut where the thread's state changes, and last where its stack changes.
void Threads::split(TaskId tid, Interval time, std::vector<IdleSlice>& slices) {
  Thread& thread = find_thread(tid);
  const std::span<const uint32_t> calls = thread.outermost_calls;
  size_t next = partition_near(calls, thread.call_hint, [&](uint32_t index) {
    return trace_.calls[index].end <= time.start;
  });
  const size_t first_slice = slices.size();
  uint64_t done_until = time.start;
  for (; next < calls.size(); ++next) {
    const ThreadSlice& call = trace_.calls[calls[next]];
    if (call.start >= time.end) break;
    split_between_calls(thread, {done_until, call.start}, slices);
    split_inside_call(thread, {std::max(done_until, call.start), std::min(call.end, time.end)},
                      call, slices);
    done_until = call.end;
  }
  split_between_calls(thread, {done_until, time.end}, slices);
  thread.call_hint = next;
  for (size_t i = first_slice; i < slices.size(); ++i) slices[i].tid = tid;
}

}  // namespace weave::analysis
