// Process and thread ids in a trace that may merge several hosts.
#pragma once

#include <cstdint>

namespace weave::timeline {

// Two hosts may use the same pid, so a Trace keeps the index of the host above the pid or tid. One
// word holds both, which keeps the records small and lets them sort by thread with one comparison.
// On the first host, a TaskId equals the pid or tid. Print local_id() of it, and never the whole.
using TaskId = uint32_t;

// Linux's PID_MAX_LIMIT is 2^22.
inline constexpr int kLocalIdBits = 22;
// The top bit of a TaskId stays clear, so that it also fits a signed field.
inline constexpr uint32_t kMaxHosts = 1U << (31 - kLocalIdBits);

// The pid or tid as its own host knows it.
constexpr uint32_t local_id(TaskId task) { return task & ((1U << kLocalIdBits) - 1); }

constexpr TaskId make_task_id(uint32_t host_index, uint32_t id) {
  return host_index << kLocalIdBits | local_id(id);
}

}  // namespace weave::timeline
