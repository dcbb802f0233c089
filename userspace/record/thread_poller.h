// Looks at the job's threads from outside, at the rate of the CPU samples, on a thread of its own.
// That gives the Python frames of samples and waits, which perf cannot see. Without privilege, it
// also gives the stacks of waits and, where there is no perf at all, whether a thread runs.
//
// It needs no change to the job, and never stops it. But the frames of a running thread may change
// faster than they can be read. The poller then moves to that thread's CPU, and
// preempts it for some microseconds, much as the interrupt of a CPU sample does.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "record/new_processes.h"
#include "record/polled_process.h"

namespace weave::record {

class ThreadPoller {
 public:
  using Threads = std::set<std::pair<uint32_t, uint32_t>>;  // Each is a pid and a tid.

  // Follows these processes and their descendants. It starts paused.
  ThreadPoller(const std::vector<uint32_t>& pids, PollOptions options);
  ~ThreadPoller();

  void set_recording(bool recording);
  // Adds threads that matter although they run no Python.
  void watch_threads(Threads threads);
  // Has the next round take the whole stack of every thread, whether it matters or not.
  void poll_every_thread();
  // Whether take() has yet to get the result of that.
  bool is_polling_every_thread();
  // Returns what has been found since the last call.
  Polls take();

 private:
  void run();
  void add_processes_and_threads(const Threads& threads);
  bool poll_all();
  void hand_over(uint64_t interval_ns);

  const PollOptions options_;

  // Only the poller's thread uses these.
  NewProcesses new_processes_;
  PythonFinder finder_;
  std::map<uint32_t, PolledProcess> processes_;
  std::vector<PolledProcess::RunningThread> running_;
  Polls round_;

  std::mutex mutex_;  // It guards the members below.
  std::condition_variable changed_;
  bool recording_ = false, has_resumed_ = false, is_ending_ = false;
  uint64_t full_rounds_asked_ = 0, full_rounds_done_ = 0;
  Threads to_watch_;
  Polls found_;

  std::thread thread_;
};

}  // namespace weave::record
