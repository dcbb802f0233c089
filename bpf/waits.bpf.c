// SPDX-License-Identifier: GPL-2.0 OR MIT
// Reports each time that a thread of the job was off its CPU, with stacks for the waits that last.
//
// A wait is one message, sent when the thread gets a CPU again. Its stacks can be taken only when
// it goes to sleep, since the programs run before the switch to the next thread. At that time the
// wait's length is unknown, so the cost is kept down in two ways:
//
// - A thread that sleeps again at the same place, very soon, is taken to have the same stacks.
// - The copy of the user's stack stays in the kernel, and is sent only if the wait turns out long.
#include <linux/bpf.h>
// libbpf's headers need the types from linux/bpf.h, so that must come first.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "task_ids.h"
#include "waits.h"

// For how long the kernel's stack is reused, in the same system call from the same place.
#define KERNEL_STACK_REUSE_NS 5000000
// For how long a copy is reused at the same place, if the top of the stack looks the same. It may
// never do so, because the thread keeps a counter there. So after some copies in a row that no long
// wait has needed, the top is no longer compared.
#define COPY_REUSE_NS 2000000
#define TOP_WORDS 64
#define MAX_NEEDLESS_COPIES 8
// No code lies below this, and no descriptor above.
#define LOWEST_ADDRESS 0x400000

// A wait of this length gets its waker's stack, and one of the next length gets its user stack.
#define WAKER_STACK_NS 200000
#define USER_STACK_NS 500000
// Shorter waits are sampled: one gets its user stack whenever they have added up to this.
#define SAMPLING_NS 2000000
// A shorter wait for a CPU is not worth finding out who had it.
#define RIVAL_NS 50000
// A task that keeps a CPU for this long is remembered, in case a thread was waiting for that CPU.
#define LONG_RUN_NS 500000

#define RING_BYTES (16 << 20)
#define SLOTS 256
#define MAX_ROOTS 16384
#define MAX_MEMBERS_BY_ADDRESS 32768

// The innermost frames of a stack belong to the BPF program and its tracepoint, and are skipped.
#define TRACING_FRAMES 3
// This is the kernel's constant, whose header cannot be included in a BPF program.
#define TASK_DEAD 0x80
#define X86_REGISTERS 21

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// What we keep for each thread of the job.
struct member {
  struct weave_wait wait;  // The present one, or else the last.
  __u64 call;              // The place, the system call and its descriptor, as one hash.
  __u64 kernel_stack_at;   // When the kernel's stack was last sent for `call`.
  __u64 unsampled_ns;      // The time in waits since the last one that got its user stack.
  __u64 address;           // See address_of().
  __u32 slot;
  // Whether the sleeper's stack has been sent since the waker's last was.
  __u32 needs_waker_stack;
  // The waker's side of wait.flags. Another CPU sets it, perhaps while the thread is switched out.
  __u32 waker_flags;
  __u32 is_throttled;
};

// Holds the latest copy of one thread's stack. A copy is too large for a task's own storage.
struct slot {
  __u32 is_asleep;
  __u32 is_sent;
  __u64 needless_copies;
  __u64 top_hash;  // See hash_top_of_stack().
  __u64 top[TOP_WORDS];
  struct weave_stack_copy copy;
};

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct member);
} members SEC(".maps");

// This takes the place of `members` without has_task_helpers(). The loader creates only one of the
// two. The key is the address of the task_struct.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, MAX_MEMBERS_BY_ADDRESS);
  __type(key, __u64);
  __type(value, struct member);
} members_by_address SEC(".maps");

// The pids of the job's processes that already exist. The loader fills this in.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, MAX_ROOTS);
  __type(key, __u32);
  __type(value, __u32);
} roots SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct weave_wait_control);
} control SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, SLOTS);
  __type(key, __u32);
  __type(value, struct slot);
} slots SEC(".maps");

struct long_run {
  __u64 end;
  struct weave_rival task;
};

// The latest on each CPU.
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct long_run);
} long_runs SEC(".maps");

// The loader empties this at a fixed interval, so it never needs to be woken.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, RING_BYTES);
} messages SEC(".maps");

__u32 namespace_level;
__u32 slots_taken;

// The user's registers that say where a thread entered the kernel.
struct entry {
  __u64 ip, sp, first_argument;
  __s64 system_call;  // This is negative if the thread was interrupted.
};

static __always_inline struct weave_wait_control* get_control(void) {
  __u32 zero = 0;
  return bpf_map_lookup_elem(&control, &zero);
}

static __always_inline int is_recording(void) {
  struct weave_wait_control* settings = get_control();
  return settings && settings->is_recording;
}

// From Linux 5.15, a program can keep data with a task, and can get typed pointers to the current
// task and its registers. The answer is fixed at loading, and the verifier skips the other branch.
static __always_inline int has_task_helpers(void) {
  return bpf_core_enum_value_exists(enum bpf_func_id___new, BPF_FUNC_task_pt_regs___new);
}

// Reads through a pointer that is typed only with those helpers. A plain load is much quicker.
#define READ_FIELD(pointer, field) \
  (has_task_helpers() ? (pointer)->field : BPF_CORE_READ(pointer, field))

static __always_inline struct task_struct* current_task(void) {
  return has_task_helpers() ? bpf_get_current_task_btf() : (void*)bpf_get_current_task();
}

// The user's registers are at the top of the task's kernel stack. The size of the stack's area
// includes one guard page. libbpf gives the size of the running kernel's pt_regs, also on arm64.
static __always_inline void* registers_of(struct task_struct* task) {
  if (has_task_helpers()) return (void*)bpf_task_pt_regs(task);
  struct vm_struct* stack = BPF_CORE_READ(task, stack_vm_area);
  __u64 size = BPF_CORE_READ(stack, size);
  __u64 page_size = size / (BPF_CORE_READ(stack, nr_pages) + 1);
  return BPF_CORE_READ(stack, addr) + size - page_size - bpf_core_type_size(struct pt_regs___x86);
}

static __always_inline __u32 state_of(struct task_struct* task) {
  if (bpf_core_field_exists(task->__state)) return task->__state;
  return ((struct task_struct___old*)task)->state;
}

static __always_inline struct member* member_of(struct task_struct* task) {
  if (has_task_helpers()) return bpf_task_storage_get(&members, task, 0, 0);
  return bpf_map_lookup_elem(&members_by_address, &task);
}

static __always_inline struct member* create_member(struct task_struct* task) {
  if (has_task_helpers())
    return bpf_task_storage_get(&members, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
  struct member empty = {};
  bpf_map_update_elem(&members_by_address, &task, &empty, BPF_NOEXIST);
  return member_of(task);
}

// A task's own storage ends with the task, but an entry by address does not.
static __always_inline void forget_address(struct task_struct* task) {
  if (!has_task_helpers()) bpf_map_delete_elem(&members_by_address, &task);
}

static __always_inline int is_x86(void) {
  struct pt_regs___x86* registers = 0;
  return bpf_core_field_exists(registers->orig_ax);
}

static __always_inline struct entry entry_of(void* registers) {
  if (is_x86()) {
    struct pt_regs___x86* x86 = registers;
    return (struct entry){READ_FIELD(x86, ip), READ_FIELD(x86, sp), READ_FIELD(x86, di),
                          (__s64)READ_FIELD(x86, orig_ax)};
  }
  struct pt_regs___arm64* arm = registers;
  return (struct entry){READ_FIELD(arm, pc), READ_FIELD(arm, sp), READ_FIELD(arm, orig_x0),
                        READ_FIELD(arm, syscallno)};
}

static __always_inline __u64 mix(__u64 hash, __u64 value) {
  return hash * 0x9e3779b97f4a7c15 + value;
}

// The verifier allows no arithmetic between pointers, but forgets the type of one that is stored.
static __always_inline __u64 address_of(struct member* member, const void* pointer) {
  *(volatile __u64*)&member->address = (__u64)pointer;
  return *(volatile __u64*)&member->address;
}

// Stacks are left out when the ring is half full, so that the waits themselves still fit.
static __always_inline int has_room_for_stacks(void) {
  return bpf_ringbuf_query(&messages, BPF_RB_AVAIL_DATA) < RING_BYTES / 2;
}

// Sends the running task's kernel stack under the member's name. Returns whether it was sent.
static __always_inline int send_kernel_stack(void* context, struct member* member, __u32 kind) {
  if (!has_room_for_stacks()) return 0;
  struct weave_kernel_stack* stack = bpf_ringbuf_reserve(&messages, sizeof(*stack), 0);
  if (!stack) return 0;
  long bytes = bpf_get_stack(context, stack->frames, sizeof(stack->frames), TRACING_FRAMES);
  stack->message = member->wait.message;
  stack->message.kind = kind;
  stack->message.count = bytes > 0 ? (__u64)bytes / sizeof(stack->frames[0]) : 0;
  bpf_ringbuf_submit(stack, BPF_RB_NO_WAKEUP);
  return 1;
}

static __always_inline void send_copy(struct slot* slot) {
  __u64 pages = slot->copy.message.count;
  if (slot->is_sent || !has_room_for_stacks()) return;
  __u64 size = __builtin_offsetof(struct weave_stack_copy, pages) + pages * WEAVE_COPY_PAGE;
  // The verifier must see the size itself checked, and not the number of pages.
  barrier_var(size);
  if (size > sizeof(slot->copy)) return;
  slot->is_sent = !bpf_ringbuf_output(&messages, &slot->copy, size, BPF_RB_NO_WAKEUP);
}

// Returns null if the member has no slot, or has lost it to another thread.
static __always_inline struct slot* slot_of(struct member* member) {
  struct slot* slot = bpf_map_lookup_elem(&slots, &member->slot);
  return slot && slot->copy.message.tid == member->wait.message.tid ? slot : 0;
}

// Slots are handed out in turn. A thread that loses its slot while it sleeps is evidently in a long
// wait, so its copy is sent first.
static __always_inline struct slot* take_slot(struct member* member) {
  member->slot = slots_taken++ % SLOTS;
  struct slot* slot = bpf_map_lookup_elem(&slots, &member->slot);
  if (!slot) return 0;
  if (slot->is_asleep) send_copy(slot);
  slot->copy.message = member->wait.message;
  slot->copy.message.kind = WEAVE_MESSAGE_STACK_COPY;
  slot->copy.copied_at = 0;
  return slot;
}

// Two functions with frames of the same size sleep at the same place. Their return addresses near
// the top of the stack tell them apart.
static __always_inline __u64 hash_top_of_stack(struct slot* slot, __u64 sp) {
  bpf_probe_read_user(slot->top, sizeof(slot->top), (const void*)sp);
  __u64 hash = 0;
  for (int i = 0; i < TOP_WORDS; ++i) {
    __s64 address_mask = LOWEST_ADDRESS - 1 - (__s64)slot->top[i];
    // Without a branch here, the verifier has only one path to follow.
    barrier_var(address_mask);
    hash = mix(hash, slot->top[i] & (__u64)(address_mask >> 63));
  }
  return hash;
}

// The stack's extent is unknown, so pages are read until one is not there.
static __always_inline void copy_user_stack(struct member* member, void* registers, __u64 sp) {
  struct weave_wait* wait = &member->wait;
  struct slot* slot = slot_of(member);
  if (!slot) slot = take_slot(member);
  if (!slot) return;
  slot->is_asleep = 1;
  struct weave_stack_copy* copy = &slot->copy;
  if (copy->place != wait->place) slot->needless_copies = 0;
  int is_recent = copy->place == wait->place && wait->start - copy->copied_at < COPY_REUSE_NS;
  if (is_recent && slot->needless_copies >= MAX_NEEDLESS_COPIES) return;
  __u64 top_hash = hash_top_of_stack(slot, sp);
  if (is_recent && top_hash == slot->top_hash) return;

  slot->needless_copies += top_hash != slot->top_hash;
  slot->top_hash = top_hash;
  slot->is_sent = 0;
  copy->place = wait->place;
  copy->copied_at = wait->copied_at = wait->start;
  bpf_probe_read_kernel(copy->registers,
                        is_x86() ? X86_REGISTERS * sizeof(__u64) : sizeof(copy->registers),
                        registers);
  const char* first_page = (const char*)(sp & ~(__u64)(WEAVE_COPY_PAGE - 1));
  __u32 count = 0;
#pragma unroll
  for (; count < WEAVE_COPY_PAGES; ++count) {
    if (bpf_probe_read_user(copy->pages[count], WEAVE_COPY_PAGE,
                            first_page + count * WEAVE_COPY_PAGE))
      break;
  }
  copy->message.count = count;
}

static __always_inline void go_to_sleep(void* context, struct member* member,
                                        struct task_struct* task) {
  struct weave_wait* wait = &member->wait;
  void* registers = registers_of(task);
  struct entry entry = entry_of(registers);
  wait->place = mix(entry.ip, entry.sp);
  // A read from a pipe sleeps elsewhere than one from a socket, but all futexes are alike.
  __u64 descriptor = entry.first_argument < LOWEST_ADDRESS ? entry.first_argument : 0;
  __u64 call = mix(mix(wait->place, (__u64)entry.system_call), descriptor);
  if (call != member->call || wait->start - member->kernel_stack_at >= KERNEL_STACK_REUSE_NS) {
    member->call = call;
    member->kernel_stack_at =
        send_kernel_stack(context, member, WEAVE_MESSAGE_SLEEPER_STACK) ? wait->start : 0;
    member->needs_waker_stack = 1;
  }
  wait->flags = WEAVE_WAIT_SLEPT | (member->kernel_stack_at ? WEAVE_WAIT_HAS_SLEEPER_STACK : 0);
  copy_user_stack(member, registers, entry.sp);
}

// Whether the task's cgroup, or one above it, has used up its quota on the task's CPU.
static __always_inline int is_throttled(struct task_struct* task) {
  struct cfs_rq* queue = 0;
  return bpf_core_field_exists(queue->throttle_count) && task->se.cfs_rq->throttle_count > 0;
}

static __always_inline void name_rival(struct weave_rival* rival, struct task_struct* task) {
  rival->pid = pid_in_namespace(task, namespace_level);
  rival->tid = tid_in_namespace(task, namespace_level);
  bpf_probe_read_kernel(rival->name, sizeof(rival->name), task->comm);
}

static __always_inline struct long_run* latest_long_run(void) {
  __u32 zero = 0;
  return bpf_map_lookup_elem(&long_runs, &zero);
}

// For how long a task that is leaving its CPU has had it. The idle task counts as not running.
static __always_inline __u64 length_of_run(struct task_struct* task) {
  return task->pid == 0 ? 0 : task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;
}

static __always_inline void note_if_long_run(struct task_struct* task) {
  if (length_of_run(task) < LONG_RUN_NS) return;
  struct long_run* run = latest_long_run();
  if (!run) return;
  run->end = bpf_ktime_get_boot_ns();
  name_rival(&run->task, task);
}

// Several tasks may have run during a wait for the CPU, and the whole wait is put down to one. That
// is the last to have had a long run or, failing that, the last of all if it ran for much of it.
static __always_inline void end_wait_for_cpu(struct member* member, struct task_struct* last,
                                             __u64 now) {
  struct weave_wait* wait = &member->wait;
  if (member->is_throttled) wait->flags |= WEAVE_WAIT_THROTTLED;
  __u64 since = wait->wakeup > wait->start ? wait->wakeup : wait->start;
  if (now - since < RIVAL_NS) return;
  struct long_run* run = latest_long_run();
  if (run && run->end > since && run->task.tid != wait->message.tid) {
    wait->rival = run->task;
  } else if (4 * length_of_run(last) >= now - since) {
    name_rival(&wait->rival, last);
  }
}

static __always_inline void switch_out(__u64* arguments, struct member* member, __u64 now) {
  int is_preempted = (__u8)arguments[0];
  struct task_struct* task = (void*)arguments[1];
  __u32 state = state_of(task);
  if (state & TASK_DEAD) {
    struct weave_message ended = member->wait.message;
    ended.kind = WEAVE_MESSAGE_EXIT;
    bpf_ringbuf_output(&messages, &ended, sizeof(ended), BPF_RB_NO_WAKEUP);
    return;
  }
  member->wait.start = now;
  member->wait.flags = 0;
  if (state != 0 && !is_preempted) {
    go_to_sleep(arguments, member, task);
  } else {
    member->is_throttled = is_throttled(task);
  }
}

// `end` is 0 for a wait that is still open.
static __always_inline void send_wait(struct member* member, __u64 now, __u64 end) {
  struct weave_wait* wait = &member->wait;
  struct slot* slot = wait->flags & WEAVE_WAIT_SLEPT ? slot_of(member) : 0;
  if (slot) {
    __u64 length = now - wait->start;
    member->unsampled_ns += length;
    if (length >= USER_STACK_NS) slot->needless_copies = 0;
    if (length >= USER_STACK_NS || member->unsampled_ns >= SAMPLING_NS) {
      member->unsampled_ns = 0;
      send_copy(slot);
    }
    slot->is_asleep = 0;
  }
  wait->end = end;
  wait->flags |= member->waker_flags;
  wait->cpu = bpf_get_smp_processor_id();
  if (!bpf_ringbuf_output(&messages, wait, sizeof(*wait), BPF_RB_NO_WAKEUP)) {
    wait->message.count = 0;
  } else if (wait->message.count++ == 0) {
    wait->lost_since = wait->start ? wait->start : now;
  }
  wait->start = 0;
  wait->flags = 0;
}

static __always_inline void finish_wait(struct member* member, __u64 end) {
  send_wait(member, end, end);
  member->wait.wakeup = 0;
  member->wait.rival.name[0] = 0;
  member->is_throttled = 0;
}

// On some kernels we now and then miss a switch. If a thread that leaves its CPU is still in a
// wait, that ended when its run began.
static __always_inline void finish_missed_wait(struct member* member, struct task_struct* task,
                                               __u64 now) {
  struct weave_wait* wait = &member->wait;
  if (!wait->start) return;
  __u64 earliest = wait->wakeup > wait->start ? wait->wakeup : wait->start + 1;
  __u64 run = length_of_run(task);
  finish_wait(member, earliest + run < now ? now - run : earliest);
}

// The arguments are (preempt, prev, next).
SEC("tp_btf/sched_switch")
int on_switch(__u64* arguments) {
  struct task_struct* previous_task = (void*)arguments[1];
  note_if_long_run(previous_task);
  struct member* previous = member_of(previous_task);
  // The two threads are tested apart. Otherwise the compiler combines their pointers with an OR,
  // which older verifiers refuse.
  __u64 now = 0;
  if (previous && is_recording()) {
    now = bpf_ktime_get_boot_ns();
    finish_missed_wait(previous, previous_task, now);
    switch_out(arguments, previous, now);
  }
  if (state_of(previous_task) & TASK_DEAD) forget_address(previous_task);
  struct member* next = member_of((void*)arguments[2]);
  if (!next) return 0;
  if (!is_recording()) {
    // A wait that ends during a pause must not be taken for one whose end we missed.
    next->wait.start = 0;
    next->wait.flags = 0;
    return 0;
  }
  if (!now) now = bpf_ktime_get_boot_ns();
  end_wait_for_cpu(next, previous_task, now);
  finish_wait(next, now);
  return 0;
}

// An interrupt runs on a stack of its own, unless it came while the task was in user space. Then
// the task is in no system call.
static __always_inline int is_in_interrupt(void* context, struct member* member,
                                           struct task_struct* task) {
  void* registers = registers_of(task);
  __u64 here = address_of(member, context);
  return here < address_of(member, READ_FIELD(task, stack)) ||
         here >= address_of(member, registers) || entry_of(registers).system_call < 0;
}

// This runs in the waker, and may come just before the thread has been switched out.
SEC("tp_btf/sched_waking")
int on_waking(__u64* arguments) {
  struct member* member = member_of((void*)arguments[0]);
  if (!member || !is_recording()) return 0;
  struct weave_wait* wait = &member->wait;
  struct task_struct* waker_task = current_task();
  struct member* waker = member_of(waker_task);
  __u32 waker_tid = waker ? waker->wait.message.tid : 0;
  __u32 flags = WEAVE_WAIT_HAS_WAKER_STACK |
                (is_in_interrupt(arguments, member, waker_task) ? WEAVE_WAIT_BY_INTERRUPT : 0);

  wait->wakeup = bpf_ktime_get_boot_ns();
  if (member->needs_waker_stack || waker_tid != wait->waker_tid || flags != member->waker_flags ||
      wait->wakeup - wait->start >= WAKER_STACK_NS) {
    member->needs_waker_stack = 0;
    if (!send_kernel_stack(arguments, member, WEAVE_MESSAGE_WAKER_STACK))
      flags &= ~WEAVE_WAIT_HAS_WAKER_STACK;
  }
  member->waker_flags = flags;
  member->is_throttled = is_throttled((void*)arguments[0]);
  wait->waker_tid = waker_tid;
  wait->waker_pid = waker ? waker->wait.message.pid : 0;
  return 0;
}

static __always_inline void add_member(struct task_struct* task) {
  struct member* member = create_member(task);
  if (!member) return;
  member->wait.message.pid = pid_in_namespace(task, namespace_level);
  member->wait.message.tid = tid_in_namespace(task, namespace_level);
}

// The arguments are (parent, child).
SEC("tp_btf/sched_process_fork")
int on_fork(__u64* arguments) {
  // If we missed a member's last switch, the child may have been given its address.
  forget_address((void*)arguments[1]);
  if (member_of((void*)arguments[0])) add_member((void*)arguments[1]);
  return 0;
}

// The loader runs this once over all tasks, to add the threads of the processes in `roots`.
SEC("iter/task")
int find_roots(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task) return 0;
  namespace_level = current_namespace_level();
  __u32 pid = pid_in_namespace(task, namespace_level);
  if (bpf_map_lookup_elem(&roots, &pid)) add_member(task);
  return 0;
}

// The loader runs this now and then, so that a recording has the waits that never end. It sends the
// start of each that began before report_waits_before. The rest is sent when the wait ends.
SEC("iter/task")
int report_open_waits(struct bpf_iter__task* context) {
  struct weave_wait_control* settings = get_control();
  struct task_struct* task = context->task;
  if (!settings || !task) return 0;
  struct member* member = member_of(task);
  if (member && member->wait.start && member->wait.start < settings->report_waits_before)
    send_wait(member, bpf_ktime_get_boot_ns(), 0);
  return 0;
}
