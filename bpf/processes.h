/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The structs that processes.bpf.c shares with its loader, which is the code in user space that
 * loads the programs and reads their results. Times are CLOCK_BOOTTIME ns, and pids and tids are
 * those of the loader's pid namespace.
 */
#ifndef WEAVE_BPF_PROCESSES_H
#define WEAVE_BPF_PROCESSES_H

#include <linux/types.h>

#define WEAVE_MAX_THREADS 16384
/* The verifier follows each turn of a loop, so one run of read_threads takes only this many. */
#define WEAVE_THREADS_PER_RUN 128

/*
 * The indexes of weave_thread.totals. As in /proc/PID/io, BYTES is what went to or from storage,
 * and CHARS is what went through read() and write() of any kind.
 */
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

/* In the `changes` ring buffer, one of these flags says what happened to the thread. */
#define WEAVE_THREAD_BORN 0x1  /* It has just been created. */
#define WEAVE_THREAD_FOUND 0x2 /* It already existed when the programs were loaded. */
#define WEAVE_THREAD_DIED 0x4  /* It has ended, and these are its final totals. */

/* These flags say which fields of a weave_thread are valid. */
#define WEAVE_THREAD_READ 0x8    /* born, pid and totals are filled in. */
#define WEAVE_THREAD_HAS_IO 0x10 /* The kernel keeps the BYTES and CHARS totals. */
#define WEAVE_THREAD_LEADER 0x20 /* It is its process's main thread, and comm is filled in. */

/*
 * The totals of one thread. They include nothing from other threads or from reaped children.
 * The kernel reuses the address of a task_struct, so it takes both `task` and `born` to identify
 * a thread.
 */
struct weave_thread {
  __u64 task; /* The address of its task_struct. */
  __u64 born; /* When it was created or found. */
  __u64 totals[WEAVE_NR_TOTALS];
  __u64 faults; /* Minor page faults. */
  __u32 pid;    /* The process that it belongs to. */
  __u32 flags;
  char comm[16];
};

/*
 * A thread of the tree was woken from outside the tree. `stack` is the kernel stack of the waker.
 * The loader copies this to the side file as it is, so the layout is ABI (Documentation/abi.md).
 */
struct weave_wakeup {
  __u64 time;
  __u32 tid;
  __u32 reserved;
  __u64 stack[12];
};

/*
 * The memory that the loader maps. To read the totals of living threads, it sets `task` in the
 * first `count` entries of `threads`. Each run of the program read_threads then fills in the rest
 * of WEAVE_THREADS_PER_RUN entries, from the index `first` on.
 */
struct weave_process_table {
  __u32 namespace_level; /* How deeply the loader's pid namespace is nested. */
  __u32 max_depth;       /* Processes deeper in the tree than this are not followed. */
  __u32 count;
  __u32 first;
  __u64 missed; /* How often a thread or its change was lost to a full map. */
  __u64 lost_wakeups;
  struct weave_thread threads[WEAVE_MAX_THREADS];
};

#endif
