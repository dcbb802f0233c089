/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The kernel's structs, cut down to the fields that processes.bpf.c reads. This stands in for a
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

struct percpu_counter {
  __s64 count;
};

struct mm_struct {
  struct percpu_counter rss_stat[4];
};

/* Before Linux 6.2, rss_stat had this type. libbpf ignores a suffix such as ___old. */
struct mm_rss_stat {
  struct {
    long long counter;
  } count[4];
};

struct mm_struct___old {
  struct mm_rss_stat rss_stat;
};

struct sched_entity {
  __u64 sum_exec_runtime;
};

struct task_io_accounting {
  __u64 rchar, wchar, read_bytes, write_bytes;
};

struct task_struct {
  int pid, tgid;
  char comm[16];
  struct sched_entity se;
  struct task_io_accounting ioac;
  struct mm_struct* mm;
  struct task_struct* group_leader;
  struct pid* thread_pid;
};

struct sock {
  __u16 sk_protocol, sk_type;
};

struct bpf_iter__task {
  struct task_struct* task;
};

#pragma clang attribute pop

#endif
