#include "analysis/replay_threads.h"

#include <algorithm>
#include <array>
#include <deque>

#include "analysis/analyses.h"
#include "analysis/critical_path.h"
#include "analysis/dependencies.h"
#include "analysis/host_timeline.h"
#include "analysis/threads.h"

namespace weave::analysis {

using timeline::TaskId;
using timeline::ThreadSlice;

// While a thread waits for something whose time the replay knows, its own clock stands still: its
// shift falls as fast as the recorded time rises, even in lane 0. What ends the wait then moves it.
struct ReplayedThreads::Thread {
  TaskId tid = 0;
  TaskId pid = 0;              // It is 0 unless the thread has calls.
  Process* process = nullptr;  // So is this.
  bool drives_gpu = false;
  Moment now;
  Lanes wait_factors = 1;  // Those of its present wait. 0 removes it.
  bool is_at_barrier = false;
  Lanes removed_ns;
  Lanes left_out;

  // Its next call that has a role, and the end of its calls.
  const ThreadSlice *next_call = nullptr, *calls_end = nullptr;
  const ThreadSlice* previous_launch = nullptr;  // It is null after a wait for the GPU.
  const ThreadSlice* previous_wait = nullptr;    // It is null after a launch.

  // The launches whose work has not started yet, in the order of their calls.
  struct Launch {
    Launch(const ThreadSlice* call, const Moment& submitted) : call(call), submitted(submitted) {}

    const ThreadSlice* call;
    Moment submitted;
    bool is_taken = false;
  };
  std::deque<Launch> launches;

  // When it began its last few waits, and who ended each. The oldest comes first.
  struct Arrival {
    const Thread* waker = nullptr;
    Moment moment;
  };
  std::array<Arrival, 2> arrivals;

  void skip_calls_without_role(const CallRoles& roles) {
    while (next_call != calls_end && !roles.of(*next_call).has_any()) ++next_call;
  }
  bool is_in_call(uint64_t time) const { return next_call != calls_end && next_call->start < time; }
};

namespace {

bool ends_later(const ReplayedThreads::Thread* a, const ReplayedThreads::Thread* b) {
  return a->next_call->end > b->next_call->end;
}

// Takes `kept` in the lanes whose factor is not 0, and `removed` in the others.
Lanes unless_removed(const Lanes& factors, const Lanes& kept, const Lanes& removed) {
  Lanes result;
  for (size_t lane = 0; lane < Lanes::kCount; ++lane)
    result.set(lane, factors[lane] == 0 ? removed[lane] : kept[lane]);
  return result;
}

}  // namespace

ReplayedThreads::ReplayedThreads(Analyses& analyses, const ThreadTies& ties, Scenarios& scenarios,
                                 PathLog& log, uint64_t run_start)
    : analyses_(analyses),
      roles_(analyses.roles()),
      ties_(ties),
      scenarios_(scenarios),
      log_(log),
      run_start_(run_start) {
  for (const CallingThread& caller : roles_.threads) {
    Thread& thread = thread_of(caller.tid);
    thread.pid = caller.pid;
    thread.process = &process(caller.pid);
    thread.next_call = caller.calls.data();
    thread.calls_end = caller.calls.data() + caller.calls.size();
    thread.skip_calls_without_role(roles_);
    thread.process->callers.push_back(&thread);
    std::ranges::push_heap(thread.process->callers, ends_later);
    if (caller.launch_count > 0) thread.drives_gpu = thread_of(caller.pid).drives_gpu = true;
  }
  for (const Tie& tie : ties.list) {
    if (tie.kind != Tie::Kind::kWakeup || tie.is_birth) continue;
    if (Process* of_thread = thread_of(tie.tid).process) of_thread->has_wakeups = true;
  }
  for (const ThreadTies::RankThread& rank : ties.rank_threads)
    thread_of(rank.tid).left_out = scenarios.left_out_process(rank.pid);
}

ReplayedThreads::~ReplayedThreads() = default;

ReplayedThreads::Thread& ReplayedThreads::thread_of(TaskId tid) {
  Thread*& thread = by_tid_[{tid, 0}];
  if (thread != nullptr) return *thread;
  thread = threads_.emplace_back(std::make_unique<Thread>()).get();
  thread->tid = tid;
  thread->now.time = analyses_.trace.extent.start;
  thread->now.path = log_.add_thread(thread->now, tid);
  return *thread;
}

void ReplayedThreads::advance(Process& process, uint64_t time) {
  while (next_tie_ < ties_.list.size() && ties_.list[next_tie_].time <= time)
    replay_tie(ties_.list[next_tie_++]);
  replay_calls(process, time);
}

Lanes ReplayedThreads::most_removed() const {
  Lanes most;
  for (const std::unique_ptr<Thread>& thread : threads_) {
    if (analyses_.selection.has_gpu_of(thread->pid != 0 ? thread->pid : thread->tid))
      most = max(most, thread->removed_ns);
  }
  return most;
}

void ReplayedThreads::replay_tie(const Tie& tie) {
  if (tie.kind == Tie::Kind::kBarrier) return pass_barrier(tie.time);
  Thread& thread = thread_of(tie.tid);
  reach(thread, tie.time);
  if (tie.kind == Tie::Kind::kWakeup) return wake(thread, tie);
  thread.is_at_barrier = true;
  thread.wait_factors = scenarios_.of_host(
      {.start = tie.time, .end = tie.time + 1, .stack = tie.stack, .tid = tie.tid}, {});
}

// A wait inside an API call does not stop the thread's clock, because the GPU decides its end.
void ReplayedThreads::wake(Thread& thread, const Tie& tie) {
  if (thread.now.shift[0] == 0 || thread.is_at_barrier) return;
  Thread& waker = thread_of(tie.waker_tid);
  reach(waker, tie.time);
  if (ties_.program_threads.contains(thread.tid)) hold_back(waker, thread);
  resume(thread, {tie.time, {}, waker.now.path},
         max(thread.now.shift, waker.now.shift - waker.now.shift[0]));
}

// A loop that always found its input ready never waited for its loader, so no wake-up shows that it
// could not run faster than that. But it woke the loader whenever it made room in their queue. So a
// thread is kept from getting more than a few such wake-ups ahead of the one that it wakes.
void ReplayedThreads::hold_back(Thread& waker, Thread& woken) {
  const Thread::Arrival& oldest = woken.arrivals.front();
  if (oldest.waker == &waker && waker.now.shift[0] == 0) {
    const Lanes earliest = oldest.moment.shift - ns_between(oldest.moment.time, waker.now.time);
    waker.now.shift = max(waker.now.shift, earliest - scenarios_.has_input_ready());
  }
  std::shift_left(woken.arrivals.begin(), woken.arrivals.end(), 1);
  woken.arrivals.back() = {&waker, woken.now};
}

// If all the ranks were waiting, the time since the last of them arrived went on moving the data.
void ReplayedThreads::pass_barrier(uint64_t time) {
  Lanes latest = -kForever;
  Moment decider = {.shift = -kForever};
  Lanes factors = 1;
  for (const ThreadTies::RankThread& rank : ties_.rank_threads) {
    Thread& thread = thread_of(rank.tid);
    reach(thread, time);
    latest = max(latest, thread.now.shift - thread.left_out);
    if (thread.now.shift[0] > decider.shift[0]) decider = thread.now;
    if (thread.is_at_barrier) factors = thread.wait_factors;
  }
  const Lanes shift = latest - factors * latest[0];
  for (const ThreadTies::RankThread& rank : ties_.rank_threads) {
    Thread& thread = thread_of(rank.tid);
    thread.wait_factors = factors;
    thread.is_at_barrier = false;
    resume(thread, decider, shift);
  }
}

void ReplayedThreads::resume(Thread& thread, const Moment& decider, const Lanes& shift) {
  thread.now.shift = unless_removed(thread.wait_factors, shift, thread.now.shift);
  thread.wait_factors = 1;
  if (decider.path != thread.now.path) thread.now.path = log_.add_thread(decider, thread.tid);
}

void ReplayedThreads::replay_calls(Process& process, uint64_t time) {
  std::vector<Thread*>& callers = process.callers;
  while (!callers.empty() && callers.front()->next_call->end <= time) {
    if (callers.size() > 1) std::ranges::pop_heap(callers, ends_later);
    Thread& thread = *callers.back();
    replay_call(thread);
    ++thread.next_call;
    thread.skip_calls_without_role(roles_);
    if (thread.next_call == thread.calls_end) {
      callers.pop_back();
    } else if (callers.size() > 1) {
      std::ranges::push_heap(callers, ends_later);
    }
  }
}

void ReplayedThreads::replay_call(Thread& thread) {
  const ThreadSlice& call = *thread.next_call;
  const CallRole role = roles_.of(call);
  if (role.launches_kernel || role.waits) take_over(thread, call);
  if (role.blocks() || !pass_brisk_launch(thread))
    pass_time(thread, role.blocks() ? call.start : call.end);
  if (role.blocks()) wait_for_gpu(thread, call, role);
  if (role.returns_before_work) thread.launches.emplace_back(&call, thread.now);
  if (role.launches || role.waits) {
    thread.previous_launch = role.waits ? nullptr : &call;
    thread.previous_wait = role.waits ? &call : nullptr;
  }
  if (role.launches_kernel) thread.process->last_launcher = &thread;
}

// Without wake-ups, nothing shows that autograd's thread starts when the main thread tells it to,
// or that the main thread waits for it. So a thread is taken to carry on from the one that launched
// the process's last kernel, if it has done nothing itself since.
void ReplayedThreads::take_over(Thread& thread, const ThreadSlice& call) {
  const Thread* other = thread.process->last_launcher;
  if (thread.process->has_wakeups || other == nullptr || other == &thread ||
      other->now.time < thread.now.time || other->now.time > call.start || thread.is_at_barrier)
    return;
  thread.now = {other->now.time, other->now.shift, log_.add_thread(other->now, thread.tid)};
  thread.previous_launch = other->previous_launch;
}

void ReplayedThreads::wait_for_gpu(Thread& thread, const ThreadSlice& call, CallRole role) {
  if (call.end <= thread.now.time) return;
  Join work(call.end);
  follow_awaited(*thread.process, call, work);
  const bool was_held_up = !work.is_empty() && work.decider().time > thread.now.time;

  // A call may be busy with something else, such as the runtime's start, long before its work or
  // after it. Not waiting would not save that time.
  const double ns = ns_between(thread.now.time, call.end);
  const double own_ns = was_held_up ? ns_between(work.decider().time, call.end) : ns;
  if (role.is_slow_to_submit || (own_ns > kLongestWakeupNs && 2 * own_ns > ns)) role.waits = false;

  // A short wait has no stack. One that comes right after another is most likely from the same
  // line.
  StackId stack = analyses_.gaps.stack_of(&call);
  if (stack == timeline::kNoStack && thread.previous_wait != nullptr &&
      call.start < thread.previous_wait->end + kLongestWakeupNs)
    stack = analyses_.gaps.stack_of(thread.previous_wait);
  const Lanes factors = scenarios_.of_wait(call, role, stack);
  const Lanes removed = thread.now.shift - ns;
  if (call.start >= run_start_ && analyses_.selection.has_time(call.start))
    thread.removed_ns = thread.removed_ns + unless_removed(factors, 0, ns);
  Lanes shift = was_held_up ? removed : removed + factors * ns;
  if (!work.is_empty()) shift = max(shift, was_held_up ? work.shift() : work.earliest_shift());
  thread.now.time = call.end;
  thread.wait_factors = factors;
  thread.now.shift = removed;
  resume(thread, was_held_up ? work.decider() : thread.now, shift);
}

// With no record of what it waited for, a call waits for the last work that ended before it did.
void ReplayedThreads::follow_awaited(const Process& process, const ThreadSlice& call, Join& join) {
  // The GPU's clock and the host's may disagree by this much.
  constexpr uint64_t kClockErrorNs = 20'000;
  const auto follow = [&](const ReplayedQueues::Work* work) {
    if (work != nullptr && work->slice->end <= call.end + kClockErrorNs)
      join.follow(work->end(), 0);
  };
  bool has_record = false;
  for (const timeline::Sync& sync : syncs_of(analyses_.trace, call, sync_hint_)) {
    // An event may have been recorded before the trace began, or by a call that it lacks.
    const bool names_nothing =
        sync.kind == timeline::SyncKind::kHostForEvent && sync.awaited.correlation == 0;
    if (holds_up_a_queue(sync) || names_nothing) continue;
    has_record = true;
    if (sync.kind != timeline::SyncKind::kHostForDevice) {
      follow(process.queues.at(sync.awaited));
      continue;
    }
    for (const ReplayedQueues::Queue* queue : process.queues.recent()) {
      if (queue->agent == sync.awaited.agent)
        follow(queue->last_ended_by(call.end + kClockErrorNs));
    }
  }
  if (has_record) return;
  if (!roles_.of(call).waits_for_device)
    return follow(process.queues.last_ended_by(call.end + kClockErrorNs));
  for (const ReplayedQueues::Queue* queue : process.queues.recent())
    follow(queue->last_ended_by(call.end + kClockErrorNs));
}

bool ReplayedThreads::follow_launch(const ThreadSlice& call, uint64_t time, Join& start) {
  Thread& thread = thread_of(call.tid);
  if (&call >= thread.next_call) {
    // The work has started before its call has returned.
    if (&call == thread.next_call && roles_.of(call).launches_kernel) take_over(thread, call);
    reach(thread, time);
    start.follow({thread.now.time, thread.now.shift - thread.now.shift[0], thread.now.path},
                 roles_.launch_latency_ns);
    return true;
  }
  std::deque<Thread::Launch>& launches = thread.launches;
  if (launches.empty()) return false;
  const auto launch = launches.front().call == &call
                          ? launches.begin()
                          : std::ranges::lower_bound(launches, &call, {}, &Thread::Launch::call);
  if (launch == launches.end() || launch->call != &call || launch->is_taken) return false;
  launch->is_taken = true;
  start.follow(launch->submitted, roles_.launch_latency_ns);
  while (!launches.empty() && launches.front().is_taken) launches.pop_front();
  return true;
}

// A thread that is waiting for the GPU stays at the start of that call, until the call ends.
void ReplayedThreads::reach(Thread& thread, uint64_t time) {
  if (thread.process != nullptr) replay_calls(*thread.process, time);
  const bool is_blocked = thread.is_in_call(time) && roles_.of(*thread.next_call).blocks();
  pass_time(thread, is_blocked ? thread.next_call->start : time);
}

bool ReplayedThreads::is_in_launch_run(const Thread& thread) const {
  if (thread.previous_launch == nullptr || thread.next_call == thread.calls_end) return false;
  const CallRole role = roles_.of(*thread.next_call);
  return role.launches && !role.meets_backlog &&
         thread.next_call->start - thread.previous_launch->end <
             roles_.launch_runs.longest_interval_ns;
}

// Moves the thread through its next launch, if that is too soon after the last for any stall to lie
// between them. Most of a large trace is like that, and asking what the thread did would double the
// time of the replay.
bool ReplayedThreads::pass_brisk_launch(Thread& thread) {
  constexpr uint64_t kBriskNs = 50'000;
  const Lanes* factors = scenarios_.of_brisk_launch();
  const uint64_t end = thread.next_call->end;
  if (factors == nullptr || !is_in_launch_run(thread) || thread.is_at_barrier ||
      thread.now.time != thread.previous_launch->end || end - thread.now.time > kBriskNs)
    return false;
  thread.now.shift = thread.now.shift + (*factors - 1) * ns_between(thread.now.time, end);
  thread.now.time = end;
  return true;
}

void ReplayedThreads::pass_time(Thread& thread, uint64_t time) {
  if (time <= thread.now.time) return;
  if (thread.is_at_barrier) {
    thread.now.shift = thread.now.shift - ns_between(std::exchange(thread.now.time, time), time);
    return;
  }
  const ThreadSlice* next = thread.next_call != thread.calls_end ? thread.next_call : nullptr;
  const HostContext context = {thread.drives_gpu, is_in_launch_run(thread)};
  const bool guesses_giver = thread.process != nullptr && !thread.process->has_wakeups;
  HostTimeline::Question question = {.tid = thread.tid,
                                     .time = {},
                                     .pid = guesses_giver ? thread.pid : 0,
                                     .nearby_stack = analyses_.gaps.stack_of(next)};
  for_each_part({thread.now.time, time}, [&](Interval part) {
    question.time = part;
    for (const IdleSlice& slice : analyses_.host_timeline().split(question))
      pass_slice(thread, slice, context);
  });
  thread.now.time = time;
}

void ReplayedThreads::pass_slice(Thread& thread, const IdleSlice& slice, HostContext context) {
  const Lanes factors = scenarios_.of_host(slice, context);
  const double ns = ns_between(slice.start, slice.end);
  const Lanes added_ns = (factors - 1) * ns;
  const bool is_in_run = slice.end > run_start_ && analyses_.selection.has_time(slice.start);
  if (is_in_run) thread.removed_ns = thread.removed_ns - added_ns;

  if (slice.tid == thread.tid && ties_.is_tied(slice)) {
    thread.now.shift = thread.now.shift - ns;
    thread.wait_factors = factors;
    return;
  }
  thread.now.shift = thread.now.shift + added_ns;
  if (!is_in_run || !thread.drives_gpu) return;
  const bool is_for_thread = slice.cause == Cause::kLockWait || slice.cause == Cause::kIpcWait;
  if ((is_for_thread && !analyses_.gaps.threads().is_known(slice.waker_tid)) ||
      slice.missing == MissingData::kContextSwitches)
    ns_without_waker_ += slice.end - slice.start;
  if (slice.cause == Cause::kGilWait) gil_wait_ns_ += slice.end - slice.start;
}

}  // namespace weave::analysis
