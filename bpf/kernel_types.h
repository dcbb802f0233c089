/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The kernel's structs, cut down to the fields that our programs read. This stands in for a
 * generated vmlinux.h. The layouts here do not matter, because libbpf looks each field up by name
 * in the running kernel's BTF when it loads the programs (CO-RE).
 */
#ifndef WEAVE_BPF_KERNEL_TYPES_H
#define WEAVE_BPF_KERNEL_TYPES_H

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
  int nr;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct cfs_rq {
  int throttle_count;
};

struct sched_entity {
  __u64 sum_exec_runtime, prev_sum_exec_runtime;
  struct cfs_rq* cfs_rq;
};

struct task_io_accounting {
  __u64 rchar, wchar, read_bytes, write_bytes;
};

struct vm_struct {
  void* addr;
  unsigned long size;
  unsigned int nr_pages;
};

struct task_struct {
  char comm[16];
  int pid;
  struct sched_entity se;
  struct task_io_accounting ioac;
  unsigned int __state;
  void* stack;
  struct vm_struct* stack_vm_area;
  __u64 start_time;
  __u64 min_flt;
  struct task_struct* group_leader;
  struct pid* thread_pid;
};

/* libbpf ignores a suffix such as ___x86, so a program can ask which of these the kernel has. */
struct task_struct___old {
  long state;
};

enum bpf_func_id___new { BPF_FUNC_task_pt_regs___new };

struct pt_regs___x86 {
  __u64 ip, sp, di, orig_ax;
};

struct pt_regs___arm64 {
  __u64 pc, sp, orig_x0;
  __s32 syscallno;
};

struct sock {
  __u16 sk_protocol, sk_type;
};

struct bpf_iter__task {
  struct task_struct* task;
};

#pragma clang attribute pop

#endif
