// Process and thread ids in a trace that may merge several hosts.
#pragma once

#include <cstdint>

#include "base/flat_map.h"

namespace weave::timeline {

// Two hosts or containers may use the same pid, so a Trace gives each task a number of its own. One
// word keeps the records small, and lets them sort by thread with one comparison. The top bit stays
// clear, so that it also fits a signed field. Print Trace::local_id() of it, and never the TaskId.
using TaskId = uint32_t;

// An "id space" is a host or a container. In the first, a TaskId equals the pid or tid.
class TaskIds {
 public:
  TaskId of(uint32_t id_space, uint32_t id) {
    if (id_space == 0 && id < kFirstListed) return id;
    TaskId& task = listed_[{id_space, id}];
    if (task == 0) task = kFirstListed + static_cast<TaskId>(listed_.entries().size() - 1);
    return task;
  }

  // The pid or tid as the task itself knows it.
  uint32_t local_id(TaskId task) const {
    if (task < kFirstListed) return task;
    return static_cast<uint32_t>(listed_.entries()[task - kFirstListed].first.second);
  }

 private:
  // This is Linux's PID_MAX_LIMIT. Some profilers write larger ids, such as the result of
  // pthread_self().
  static constexpr TaskId kFirstListed = 1U << 22;

  FlatMap<TaskId> listed_;
};

}  // namespace weave::timeline
