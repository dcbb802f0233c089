// The host's side of a replay: moves each thread through its time, its launches and its waits.
//
// A thread is moved only when something asks where it is, and never past the replay's present. So
// all that it has waited for until then has been replayed already.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "analysis/call_roles.h"
#include "analysis/moment.h"
#include "analysis/replay_queues.h"
#include "analysis/scenarios.h"
#include "analysis/thread_ties.h"
#include "base/flat_map.h"
#include "timeline/trace.h"

namespace weave::analysis {

class Analyses;
class PathLog;

class ReplayedThreads {
 public:
  struct Thread;

  struct Process {
    ReplayedQueues queues;
    std::vector<Thread*> callers;  // A heap, with the thread whose next call ends first on top.
    Thread* last_launcher = nullptr;
    bool has_wakeups = false;
  };

  // `run_start` is when the first GPU work starts.
  ReplayedThreads(Analyses& analyses, const ThreadTies& ties, Scenarios& scenarios, PathLog& log,
                  uint64_t run_start);
  ~ReplayedThreads();

  Process& process(timeline::TaskId pid) { return processes_[pid]; }

  // Replays the ties of all threads, and the calls of this process, up to the time.
  void advance(Process& process, uint64_t time);
  // Makes the work that starts at `time` follow the call that submitted it, and returns whether it
  // did. Of the operations that one call launches, only the first follows it.
  bool follow_launch(const timeline::ThreadSlice& call, uint64_t time, Join& start);

  // The most time that each lane has removed from any one thread, during the run.
  Lanes most_removed() const;
  // The time in which threads that drive a GPU waited for another, and it is not known which.
  uint64_t ns_without_waker() const { return ns_without_waker_; }
  uint64_t gil_wait_ns() const { return gil_wait_ns_; }

 private:
  Thread& thread_of(timeline::TaskId tid);
  void replay_tie(const Tie& tie);
  void wake(Thread& thread, const Tie& tie);
  void hold_back(Thread& waker, Thread& woken);
  void pass_barrier(uint64_t time);
  void resume(Thread& thread, const Moment& decider, const Lanes& shift);

  void replay_calls(Process& process, uint64_t time);
  void replay_call(Thread& thread);
  void take_over(Thread& thread, const timeline::ThreadSlice& call);
  void wait_for_gpu(Thread& thread, const timeline::ThreadSlice& call, CallRole role);
  void follow_awaited(const Process& process, const timeline::ThreadSlice& call, Join& join);

  void reach(Thread& thread, uint64_t time);
  void pass_time(Thread& thread, uint64_t time);
  bool pass_brisk_launch(Thread& thread);
  bool is_in_launch_run(const Thread& thread) const;
  void pass_slice(Thread& thread, const IdleSlice& slice, HostContext context);

  Analyses& analyses_;
  const CallRoles& roles_;
  const ThreadTies& ties_;
  Scenarios& scenarios_;
  PathLog& log_;
  const uint64_t run_start_;
  std::map<timeline::TaskId, Process> processes_;
  std::vector<std::unique_ptr<Thread>> threads_;
  FlatMap<Thread*> by_tid_;
  size_t next_tie_ = 0, sync_hint_ = 0;
  uint64_t ns_without_waker_ = 0, gil_wait_ns_ = 0;
};

}  // namespace weave::analysis
