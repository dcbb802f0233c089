// Finds the API calls that tie a thread to a GPU: those that launch work, and those that wait for
// it. It also measures the job's usual delays, which a replay needs where the recording has none.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "timeline/trace.h"

namespace weave::analysis {

// A smaller copy, such as of a loss, would be no quicker from pinned memory.
inline bool is_large_pageable_copy(const timeline::GpuSlice& slice) {
  constexpr uint64_t kSmallBytes = 64 << 10;
  return slice.host_memory == timeline::HostMemory::kPageable &&
         (slice.bytes == 0 || slice.bytes > kSmallBytes);
}

// A call that takes longer than this, with no work to wait for, is busy with something of its own.
inline constexpr uint64_t kLongestWakeupNs = 1'000'000;

struct CallRole {
  bool launches : 1 = false;
  bool launches_kernel : 1 = false;
  bool returns_before_work : 1 = false;  // Its first work started after it had returned.
  bool meets_backlog : 1 = false;  // Its queue had plenty of work still, so a GPU was not starving.
  bool is_slow_to_submit : 1 = false;  // Most of it passed before its work began, on an idle queue.
  bool stages_copy : 1 = false;        // It launches a large copy from or to pageable memory.
  bool waits : 1 = false;              // The program asked to wait for the GPU.
  bool waits_unasked : 1 = false;      // The queue was full, or the call frees device memory.
  bool waits_for_device : 1 = false;   // By its name, it waits for all queues.
  bool follows_wait : 1 = false;       // It is the thread's first launch since it asked to wait.

  bool blocks() const { return waits || waits_unasked || stages_copy; }
  bool has_any() const { return launches || blocks(); }
};

// A thread that launches work or waits for it.
struct CallingThread {
  timeline::TaskId pid = 0, tid = 0;
  std::span<const timeline::ThreadSlice> calls = {};
  uint64_t launch_count = 0;
  bool launches_kernels = false;
};

// A run of launches is one with no wait for the GPU in it, little time between any two, and little
// work waiting in their queues.
struct LaunchRuns {
  uint64_t usual_interval_ns = 0;    // The median time from one launch to the next.
  uint64_t longest_interval_ns = 0;  // A longer one ends a run. It is 0 if there are no such runs.
};

class CallRoles {
 public:
  explicit CallRoles(const timeline::Trace& trace);

  const CallRole& of(const timeline::ThreadSlice& call) const {
    return roles_[static_cast<size_t>(&call - trace_.calls.data())];
  }
  // Returns null for any other thread.
  const CallingThread* find_thread(timeline::TaskId tid) const;
  // The process's thread with the most launches, or else its main thread.
  timeline::TaskId main_launcher_of(timeline::TaskId pid) const;

  std::vector<CallingThread> threads;  // These are sorted by tid.
  uint64_t launch_latency_ns = 0;      // From a launch to its start, on a queue with no other work.
  uint64_t queue_gap_ns = 0;           // Between two operations, when the second was ready.
  LaunchRuns launch_runs;
  uint64_t pageable_bytes = 0;  // Those of the large copies.
  uint64_t without_launch = 0;  // The number of operations whose launching call is missing.
  uint64_t wait_count = 0;      // The number of calls that asked to wait.

 private:
  CallRole& role_of(const timeline::ThreadSlice& call) {
    return roles_[static_cast<size_t>(&call - trace_.calls.data())];
  }
  void find_launches();
  void find_waits();
  void find_threads();

  const timeline::Trace& trace_;
  std::vector<CallRole> roles_;  // By the index into Trace::calls.
  std::map<timeline::TaskId, const CallingThread*> main_launchers_;
};

// The records of what the call waited for, or told a queue to wait for. `hint` is where the last
// search ended, and affects only the speed.
std::span<const timeline::Sync> syncs_of(const timeline::Trace& trace,
                                         const timeline::ThreadSlice& call, size_t& hint);

}  // namespace weave::analysis
