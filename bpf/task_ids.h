/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds a task's ids as a process in another pid namespace sees them. */
#ifndef WEAVE_BPF_TASK_IDS_H
#define WEAVE_BPF_TASK_IDS_H

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"

// Returns the task's tid in the pid namespace that is nested `level` deep, or 0 if it has none.
static __always_inline __u32 tid_in_namespace(struct task_struct* task, __u32 level) {
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  if (!pid || BPF_CORE_READ(pid, level) < level) return 0;
  // This is &pid->numbers[level], with the size that struct upid has in the running kernel.
  struct upid* upid = (void*)&pid->numbers[0] + level * bpf_core_type_size(struct upid);
  return BPF_CORE_READ(upid, nr);
}

static __always_inline __u32 pid_in_namespace(struct task_struct* task, __u32 level) {
  return tid_in_namespace(BPF_CORE_READ(task, group_leader), level);
}

// An iterator runs in the task that reads it, so there this is the level of the loader's namespace.
static __always_inline __u32 current_namespace_level(void) {
  struct task_struct* current = (void*)bpf_get_current_task();
  return BPF_CORE_READ(current, thread_pid, level);
}

#endif
