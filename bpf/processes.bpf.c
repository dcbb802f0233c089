// SPDX-License-Identifier: GPL-2.0 OR MIT
// Follows a tree of processes from each thread's birth to its last instruction. Nothing is attached
// to context switches: totals are read when the loader asks, and once more at the end.
#include <linux/bpf.h>
// These need linux/bpf.h first.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"
#include "processes.h"

#define SOCK_STREAM 1
#define IPPROTO_TCP 6
#define MSG_PEEK 2
#define OWN_FRAMES 3 /* Of this program and its tracepoint. */

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct member {
  __u64 born;
  __u64 tcp_sent;
  __u64 tcp_received;
  __u32 pid;
  __u32 tid;
  __u32 depth;
};

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, WEAVE_MAX_THREADS);
  __type(key, __u64);
  __type(value, struct member);
} members SEC(".maps");

/* The depth in the tree of each process that was there before us. */
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, WEAVE_MAX_THREADS);
  __type(key, __u32);
  __type(value, __u32);
} roots SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct weave_process_table));
} table SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 4 << 20);
} changes SEC(".maps"), wakeups SEC(".maps");

static __always_inline struct weave_process_table* get_table(void) {
  __u32 zero = 0;
  return bpf_map_lookup_elem(&table, &zero);
}

static __always_inline __u32 tid_at(struct task_struct* task, __u32 level) {
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  if (!pid || BPF_CORE_READ(pid, level) < level) return 0;
  struct upid* upid = (void*)&pid->numbers[0] + level * bpf_core_type_size(struct upid);
  return BPF_CORE_READ(upid, nr);
}

static __always_inline __u32 pid_at(struct task_struct* task, __u32 level) {
  return tid_at(BPF_CORE_READ(task, group_leader), level);
}

/* File, anonymous and shared pages; 2 is swap. */
static __always_inline __s64 resident_pages(struct mm_struct* mm) {
  if (!bpf_core_type_exists(struct mm_rss_stat)) {
    return BPF_CORE_READ(mm, rss_stat[0].count) + BPF_CORE_READ(mm, rss_stat[1].count) +
           BPF_CORE_READ(mm, rss_stat[3].count);
  }
  struct mm_struct___old* old = (void*)mm;
  __s64 pages[4] = {};
  bpf_core_read(pages, sizeof(pages), &old->rss_stat);
  return pages[0] + pages[1] + pages[3];
}

static __always_inline void fill(struct weave_thread* out, const struct member* member) {
  struct task_struct* task = (void*)out->task;
  out->flags |= WEAVE_THREAD_READ;
  out->born = member->born;
  out->pid = member->pid;
  out->totals[WEAVE_CPU_NS] = BPF_CORE_READ(task, se.sum_exec_runtime);
  out->totals[WEAVE_TCP_SENT] = member->tcp_sent;
  out->totals[WEAVE_TCP_RECEIVED] = member->tcp_received;
  if (bpf_core_field_exists(task->ioac.read_bytes)) {
    out->flags |= WEAVE_THREAD_HAS_IO;
    out->totals[WEAVE_READ_BYTES] = BPF_CORE_READ(task, ioac.read_bytes);
    out->totals[WEAVE_WRITE_BYTES] = BPF_CORE_READ(task, ioac.write_bytes);
    out->totals[WEAVE_READ_CHARS] = BPF_CORE_READ(task, ioac.rchar);
    out->totals[WEAVE_WRITE_CHARS] = BPF_CORE_READ(task, ioac.wchar);
  }
  if (BPF_CORE_READ(task, pid) != BPF_CORE_READ(task, tgid)) return;

  out->flags |= WEAVE_THREAD_LEADER;
  bpf_core_read(out->comm, sizeof(out->comm), &task->comm);
  struct mm_struct* mm = BPF_CORE_READ(task, mm);
  if (mm) {
    out->flags |= WEAVE_THREAD_HAS_RSS;
    out->rss_pages = resident_pages(mm);
  }
}

static __always_inline void announce(struct weave_process_table* all, __u64 task,
                                     const struct member* member, __u32 change) {
  struct weave_thread thread = {.task = task, .flags = change};
  fill(&thread, member);
  if (bpf_ringbuf_output(&changes, &thread, sizeof(thread), BPF_RB_NO_WAKEUP))
    __sync_fetch_and_add(&all->missed, 1);
}

static __always_inline void admit(struct weave_process_table* all, __u64 task, __u32 pid,
                                  __u32 depth, __u32 change) {
  struct member member = {.born = bpf_ktime_get_boot_ns(), .pid = pid, .depth = depth};
  if (bpf_map_lookup_elem(&members, &task)) return;
  member.tid = tid_at((void*)task, all->namespace_level);
  if (bpf_map_update_elem(&members, &task, &member, BPF_NOEXIST)) {
    __sync_fetch_and_add(&all->missed, 1);
  } else {
    announce(all, task, &member, change);
  }
}

SEC("iter/task")
int find_roots(struct bpf_iter__task* context) {
  struct weave_process_table* all = get_table();
  struct task_struct* task = context->task;
  if (!all || !task) return 0;
  struct task_struct* loader = (void*)bpf_get_current_task();
  all->namespace_level = BPF_CORE_READ(loader, thread_pid, level);
  __u32 pid = pid_at(task, all->namespace_level);
  __u32* depth = bpf_map_lookup_elem(&roots, &pid);
  if (depth) admit(all, (__u64)task, pid, *depth, WEAVE_THREAD_FOUND);
  return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args* context) {
  __u64 parent_task = context->args[0], child_task = context->args[1];
  struct task_struct* child = (void*)child_task;
  /* The kernel may skip on_free, and this task then has a dead member's address. */
  bpf_map_delete_elem(&members, &child_task);
  struct member* parent = bpf_map_lookup_elem(&members, &parent_task);
  struct weave_process_table* all = get_table();
  if (!parent || !all) return 0;
  __u32 pid = pid_at(child, all->namespace_level);
  __u32 depth = parent->depth + (pid != parent->pid);
  if (depth <= all->max_depth) admit(all, child_task, pid, depth, WEAVE_THREAD_BORN);
  return 0;
}

/* Not sched_process_exit: tearing down a large process takes CPU time after that. */
SEC("raw_tp/sched_process_free")
int on_free(struct bpf_raw_tracepoint_args* context) {
  __u64 task = context->args[0];
  struct member* member = bpf_map_lookup_elem(&members, &task);
  struct weave_process_table* all = get_table();
  if (!member || !all) return 0;
  announce(all, task, member, WEAVE_THREAD_DIED);
  bpf_map_delete_elem(&members, &task);
  return 0;
}

/* perf sees only the wake-ups that the job's own threads make, not those of timers and devices. */
SEC("raw_tp/sched_waking")
int on_waking(struct bpf_raw_tracepoint_args* context) {
  __u64 woken = context->args[0], waker = bpf_get_current_task();
  struct member* member = bpf_map_lookup_elem(&members, &woken);
  if (!member || bpf_map_lookup_elem(&members, &waker)) return 0;
  struct weave_wakeup wakeup = {.time = bpf_ktime_get_boot_ns(), .tid = member->tid};
  bpf_get_stack(context, wakeup.stack, sizeof(wakeup.stack), OWN_FRAMES);
  bpf_ringbuf_output(&wakeups, &wakeup, sizeof(wakeup), BPF_RB_NO_WAKEUP);
  return 0;
}

static long read_thread(__u64 index, void* unused __attribute__((unused))) {
  struct weave_process_table* all = get_table();
  if (!all || index >= WEAVE_MAX_THREADS) return 1;
  struct weave_thread* thread = &all->threads[index];
  __u64 task = thread->task;
  struct member* member = bpf_map_lookup_elem(&members, &task);
  thread->flags = 0;
  if (!member) return 0;
  fill(thread, member);
  /* We hold no reference, so it may have been freed under us. */
  member = bpf_map_lookup_elem(&members, &task);
  if (!member || member->born != thread->born) thread->flags = 0;
  return 0;
}

SEC("raw_tp")
int read_threads(void* context __attribute__((unused))) {
  struct weave_process_table* all = get_table();
  if (all) bpf_loop(all->count, read_thread, 0, 0);
  return 0;
}

static __always_inline int count_tcp(int sent, int received) {
  __u64 task = bpf_get_current_task();
  struct member* member = bpf_map_lookup_elem(&members, &task);
  if (member && sent > 0) member->tcp_sent += sent;
  if (member && received > 0) member->tcp_received += received;
  return 0;
}

static __always_inline int is_tcp(struct sock* sock) {
  return BPF_CORE_READ(sock, sk_protocol) == IPPROTO_TCP &&
         BPF_CORE_READ(sock, sk_type) == SOCK_STREAM;
}

/* From Linux 6.3. */
SEC("?raw_tp/sock_send_length")
int on_send(struct bpf_raw_tracepoint_args* context) {
  return is_tcp((void*)context->args[0]) ? count_tcp((int)context->args[1], 0) : 0;
}

SEC("?raw_tp/sock_recv_length")
int on_receive(struct bpf_raw_tracepoint_args* context) {
  if (context->args[2] & MSG_PEEK || !is_tcp((void*)context->args[0])) return 0;
  return count_tcp(0, (int)context->args[1]);
}

/* Before it; these signatures are those of 5.19 to 6.2. */
SEC("?fexit/tcp_sendmsg")
int after_sendmsg(const __u64* args) { return count_tcp((int)args[3], 0); }

SEC("?fexit/tcp_recvmsg")
int after_recvmsg(const __u64* args) { return args[3] & MSG_PEEK ? 0 : count_tcp(0, (int)args[5]); }
