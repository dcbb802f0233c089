/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What processes.bpf.c shares with its loader. */
#ifndef WEAVE_BPF_PROCESSES_H
#define WEAVE_BPF_PROCESSES_H

#include <linux/types.h>

#define WEAVE_MAX_THREADS 16384

enum weave_thread_total {
  WEAVE_CPU_NS,
  WEAVE_READ_BYTES,
  WEAVE_WRITE_BYTES,
  WEAVE_READ_CHARS,
  WEAVE_WRITE_CHARS,
  WEAVE_TCP_SENT,
  WEAVE_TCP_RECEIVED,
  WEAVE_NR_TOTALS
};

#define WEAVE_THREAD_BORN 0x1
#define WEAVE_THREAD_FOUND 0x2 /* It was there before we looked. */
#define WEAVE_THREAD_DIED 0x4
#define WEAVE_THREAD_READ 0x8 /* The totals are filled in. */
#define WEAVE_THREAD_HAS_IO 0x10
#define WEAVE_THREAD_HAS_RSS 0x20
#define WEAVE_THREAD_LEADER 0x40

/* A thread's own totals: they hold nothing of other threads or of reaped children. */
struct weave_thread {
  __u64 task; /* Its address, which with `born` names it for good. */
  __u64 born;
  __u64 totals[WEAVE_NR_TOTALS];
  __s64 rss_pages;
  __u32 pid; /* In the loader's pid namespace. */
  __u32 flags;
  char comm[16];
};

/* Laid out as the side file has it. */
struct weave_wakeup {
  __u64 time;
  __u32 tid;
  __u32 reserved;
  __u64 stack[12];
};

/* The loader names `count` threads, and runs read_threads to have them filled in. */
struct weave_process_table {
  __u32 namespace_level;
  __u32 max_depth;
  __u32 count;
  __u32 missed;
  struct weave_thread threads[WEAVE_MAX_THREADS];
};

#endif
