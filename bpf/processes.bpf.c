// SPDX-License-Identifier: GPL-2.0 OR MIT
// Measures the CPU time, I/O and TCP traffic of every thread in a tree of processes.
//
// The programs keep a map of the tree's threads, which are called its members. find_roots adds
// those that already exist, on_fork adds each new one, and on_free removes one that has ended.
// Each of these changes is reported to the loader (see processes.h) through a ring buffer.
//
// Nothing is attached to context switches, since the kernel already keeps most of the totals in
// the task_struct. They are read when the loader runs read_threads, and one last time when the
// thread ends. So even a thread that lives between two readings is counted in full.
#include <linux/bpf.h>
// libbpf's headers need the types from linux/bpf.h, so that must come first.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "processes.h"
#include "task_ids.h"

// The kernel's constants, whose headers cannot be included in a BPF program.
#define SOCK_STREAM 1
#define IPPROTO_TCP 6
#define MSG_PEEK 2

// The innermost frames of a stack belong to the BPF program and its tracepoint, and are skipped.
#define TRACING_FRAMES 3

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// What we keep for each thread of the tree.
struct member {
  __u64 born;      // When it was created or found.
  __u64 tcp_sent;  // The kernel does not count TCP bytes by thread, so we do.
  __u64 tcp_received;
  __u64 start_time;  // The task's own, by which we know that the task_struct is still its.
  __u32 pid;
  __u32 tid;
  __u32 depth;  // How many generations its process is below the top of the tree.
};

// The threads of the tree, by the address of their task_struct.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, WEAVE_MAX_THREADS);
  __type(key, __u64);
  __type(value, struct member);
} members SEC(".maps");

// The processes of the tree that already exist: their depth, by pid. The loader fills this in.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, WEAVE_MAX_THREADS);
  __type(key, __u32);
  __type(value, __u32);
} roots SEC(".maps");

// The one weave_process_table, which the loader maps.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct weave_process_table));
} table SEC(".maps");

// `changes` carries a weave_thread whenever one joins or leaves the tree, and `wakeups` carries
// weave_wakeup. The loader empties both at each reading, so it never needs to be woken for them.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 4 << 20);
} changes SEC(".maps"), wakeups SEC(".maps");

static __always_inline struct weave_process_table* get_table(void) {
  __u32 zero = 0;
  return bpf_map_lookup_elem(&table, &zero);
}

// A kernel that was built without I/O accounting lacks these fields.
static __always_inline void fill_io_totals(struct weave_thread* out, struct task_struct* task) {
  if (!bpf_core_field_exists(task->ioac.read_bytes)) return;
  out->flags |= WEAVE_THREAD_HAS_IO;
  out->totals[WEAVE_READ_BYTES] = BPF_CORE_READ(task, ioac.read_bytes);
  out->totals[WEAVE_WRITE_BYTES] = BPF_CORE_READ(task, ioac.write_bytes);
  out->totals[WEAVE_READ_CHARS] = BPF_CORE_READ(task, ioac.rchar);
  out->totals[WEAVE_WRITE_CHARS] = BPF_CORE_READ(task, ioac.wchar);
}

// Fills in the rest of `out`, whose `task` the caller has set.
static __always_inline void fill_thread(struct weave_thread* out, const struct member* member) {
  struct task_struct* task = (void*)out->task;
  out->flags |= WEAVE_THREAD_READ;
  out->born = member->born;
  out->pid = member->pid;
  out->totals[WEAVE_CPU_NS] = BPF_CORE_READ(task, se.sum_exec_runtime);
  out->totals[WEAVE_TCP_SENT] = member->tcp_sent;
  out->totals[WEAVE_TCP_RECEIVED] = member->tcp_received;
  fill_io_totals(out, task);
  out->faults = BPF_CORE_READ(task, min_flt);
  if (BPF_CORE_READ(task, group_leader) != task) return;
  // The name belongs to the whole process, so only its main thread reports it.
  out->flags |= WEAVE_THREAD_LEADER;
  bpf_core_read(out->comm, sizeof(out->comm), &task->comm);
}

// `change` is WEAVE_THREAD_BORN, WEAVE_THREAD_FOUND or WEAVE_THREAD_DIED.
static __always_inline void report_change(struct weave_process_table* shared, __u64 task,
                                          const struct member* member, __u32 change) {
  struct weave_thread thread = {.task = task, .flags = change};
  fill_thread(&thread, member);
  if (bpf_ringbuf_output(&changes, &thread, sizeof(thread), BPF_RB_NO_WAKEUP))
    __sync_fetch_and_add(&shared->missed, 1);
}

static __always_inline void add_member(struct weave_process_table* shared, __u64 task, __u32 pid,
                                       __u32 depth, __u32 change) {
  struct member member = {.born = bpf_ktime_get_boot_ns(), .pid = pid, .depth = depth};
  // Both on_fork and find_roots may see a thread that is created while the loader starts.
  if (bpf_map_lookup_elem(&members, &task)) return;
  member.tid = tid_in_namespace((void*)task, shared->namespace_level);
  member.start_time = BPF_CORE_READ((struct task_struct*)task, start_time);
  if (bpf_map_update_elem(&members, &task, &member, BPF_NOEXIST)) {
    __sync_fetch_and_add(&shared->missed, 1);
  } else {
    report_change(shared, task, &member, change);
  }
}

// The loader runs this once over all tasks, to add the threads of the processes in `roots`.
SEC("iter/task")
int find_roots(struct bpf_iter__task* context) {
  struct weave_process_table* shared = get_table();
  struct task_struct* task = context->task;
  if (!shared || !task) return 0;

  shared->namespace_level = current_namespace_level();
  __u32 pid = pid_in_namespace(task, shared->namespace_level);
  __u32* depth = bpf_map_lookup_elem(&roots, &pid);
  if (depth) add_member(shared, (__u64)task, pid, *depth, WEAVE_THREAD_FOUND);
  return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args* context) {
  __u64 parent_task = context->args[0];
  __u64 child_task = context->args[1];
  struct task_struct* child = (void*)child_task;

  // The kernel skips a program that is already running on the CPU, so on_free can miss a thread.
  // If the new task has been given such a thread's address, it must not be taken for a member.
  bpf_map_delete_elem(&members, &child_task);

  struct member* parent = bpf_map_lookup_elem(&members, &parent_task);
  struct weave_process_table* shared = get_table();
  if (!parent || !shared) return 0;

  // A new thread is as deep in the tree as its parent, and a new process is one deeper.
  __u32 pid = pid_in_namespace(child, shared->namespace_level);
  __u32 depth = parent->depth + (pid != parent->pid);
  if (depth <= shared->max_depth) add_member(shared, child_task, pid, depth, WEAVE_THREAD_BORN);
  return 0;
}

// sched_process_exit would be too early for the final totals, because tearing down a large process
// takes much CPU time after that tracepoint.
SEC("raw_tp/sched_process_free")
int on_free(struct bpf_raw_tracepoint_args* context) {
  __u64 task = context->args[0];
  struct member* member = bpf_map_lookup_elem(&members, &task);
  struct weave_process_table* shared = get_table();
  if (!member || !shared) return 0;
  report_change(shared, task, member, WEAVE_THREAD_DIED);
  bpf_map_delete_elem(&members, &task);
  return 0;
}

// A wake-up is traced in the context of the waker. So perf, which records only the tree's threads,
// misses those that come from timers, devices and other processes. This reports the ones it misses.
SEC("raw_tp/sched_waking")
int on_waking(struct bpf_raw_tracepoint_args* context) {
  __u64 woken = context->args[0];
  __u64 waker = bpf_get_current_task();
  struct member* member = bpf_map_lookup_elem(&members, &woken);
  if (!member || bpf_map_lookup_elem(&members, &waker)) return 0;
  struct weave_wakeup wakeup = {.time = bpf_ktime_get_boot_ns(), .tid = member->tid};
  bpf_get_stack(context, wakeup.stack, sizeof(wakeup.stack), TRACING_FRAMES);
  struct weave_process_table* shared = get_table();
  if (bpf_ringbuf_output(&wakeups, &wakeup, sizeof(wakeup), BPF_RB_NO_WAKEUP) && shared)
    __sync_fetch_and_add(&shared->lost_wakeups, 1);
  return 0;
}

// Fills in one entry of the table, or leaves its flags 0 if there is no news. Returns 1 if there
// is no such entry. The function is global, so that the verifier checks it only once.
__noinline int read_thread(__u64 index) {
  struct weave_process_table* shared = get_table();
  if (!shared || index >= WEAVE_MAX_THREADS || index >= shared->count) return 1;
  struct weave_thread* thread = &shared->threads[index];
  __u64 task = thread->task;
  struct task_struct* read_task = (void*)task;
  thread->flags = 0;
  // Most of a job's threads sleep, and a thread that has not run has nothing new.
  if (BPF_CORE_READ(read_task, se.sum_exec_runtime) == thread->totals[WEAVE_CPU_NS]) return 0;
  struct member* member = bpf_map_lookup_elem(&members, &task);
  if (!member) return 0;
  __u64 start_time = member->start_time;
  fill_thread(thread, member);

  // We hold no reference to the task, so it may have been freed, and its address even reused, while
  // we read it. The values are kept only if it is still the same task afterwards.
  if (BPF_CORE_READ(read_task, start_time) != start_time) thread->flags = 0;
  return 0;
}

// This is not attached to anything. The loader runs it with BPF_PROG_TEST_RUN for each reading.
SEC("raw_tp")
int read_threads(void* context __attribute__((unused))) {
  struct weave_process_table* shared = get_table();
  if (!shared) return 0;
  for (__u64 i = 0; i < WEAVE_THREADS_PER_RUN; ++i) {
    if (read_thread(shared->first + i)) break;
  }
  return 0;
}

// The arguments are the results of a send and a receive, so a negative one is an error.
static __always_inline void count_tcp_bytes(int sent, int received) {
  __u64 task = bpf_get_current_task();
  struct member* member = bpf_map_lookup_elem(&members, &task);
  if (member && sent > 0) member->tcp_sent += sent;
  if (member && received > 0) member->tcp_received += received;
}

static __always_inline int is_tcp(struct sock* sock) {
  return BPF_CORE_READ(sock, sk_protocol) == IPPROTO_TCP &&
         BPF_CORE_READ(sock, sk_type) == SOCK_STREAM;
}

// There are two ways of counting TCP bytes. The "?" keeps libbpf from loading their programs by
// default, and the loader picks those that suit the kernel. A receive with MSG_PEEK is not counted,
// because the same bytes will be received again.
//
// The first way uses tracepoints that came in Linux 6.3. Their arguments are (sk, ret, flags).
SEC("?raw_tp/sock_send_length")
int on_send(struct bpf_raw_tracepoint_args* context) {
  struct sock* sock = (void*)context->args[0];
  if (is_tcp(sock)) count_tcp_bytes((int)context->args[1], 0);
  return 0;
}

SEC("?raw_tp/sock_recv_length")
int on_receive(struct bpf_raw_tracepoint_args* context) {
  struct sock* sock = (void*)context->args[0];
  __u64 flags = context->args[2];
  if (!(flags & MSG_PEEK) && is_tcp(sock)) count_tcp_bytes(0, (int)context->args[1]);
  return 0;
}

// The second way is for older kernels, and relies on the functions' signatures there. An fexit
// program is given the function's arguments, followed by its result.
SEC("?fexit/tcp_sendmsg")
int after_sendmsg(const __u64* args) {
  // The function is tcp_sendmsg(sk, msg, size).
  int result = (int)args[3];
  count_tcp_bytes(result, 0);
  return 0;
}

SEC("?fexit/tcp_recvmsg")
int after_recvmsg(const __u64* args) {
  // The function is tcp_recvmsg(sk, msg, len, flags, addr_len).
  __u64 flags = args[3];
  if (!(flags & MSG_PEEK)) count_tcp_bytes(0, (int)args[5]);
  return 0;
}

SEC("?fexit/tcp_recvmsg")
int after_old_recvmsg(const __u64* args) {
  // Before Linux 5.19, the function is tcp_recvmsg(sk, msg, len, nonblock, flags, addr_len).
  __u64 flags = args[4];
  if (!(flags & MSG_PEEK)) count_tcp_bytes(0, (int)args[6]);
  return 0;
}
