#include "record/wait_records.h"

#include <algorithm>
#include <utility>

#include "../bpf/waits.h"
#include "emit/adapter_api.h"
#include "perfdata/encoding.h"
#include "record/own_stacks.h"
#include "record/recording_file.h"
#include "record/stack_resolver.h"

namespace weave::record {
namespace {

using perfdata::load;

// This bounds our memory.
constexpr size_t kMaxPlacesPerThread = 4096;

// Says where the kernel's pt_regs has each register, in the order of perf's numbers for them.
#if defined(__x86_64__)
// ax, bx, cx, dx, si, di, bp, sp, ip, flags, cs and ss; four that are never saved; r8 to r15.
constexpr uint8_t kRegisterIndexes[] = {10, 5, 11, 12, 13, 14, 4, 19, 16, 18, 17, 20,
                                        0,  0, 0,  0,  9,  8,  7, 6,  3,  2,  1,  0};
constexpr size_t kStackPointer = 7;
#else
// On arm64 both have x0 to x30, sp and pc.
constexpr uint8_t kRegisterIndexes[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                        11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                        22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};
constexpr size_t kStackPointer = 31;
#endif

size_t size_of_message(uint32_t kind) {
  if (kind == WEAVE_MESSAGE_WAIT) return sizeof(weave_wait);
  return kind == WEAVE_MESSAGE_EXIT ? sizeof(weave_message) : sizeof(weave_kernel_stack);
}

}  // namespace

void WaitRecords::add_message(Bytes message) {
  if (load<weave_message>(message.data()).kind == WEAVE_MESSAGE_STACK_COPY) {
    unwind_later(message);
  } else {
    batch_ += perfdata::as_text(message);
  }
}

void WaitRecords::unwind_later(Bytes message) {
  const auto& copy = *reinterpret_cast<const weave_stack_copy*>(message.data());
  std::vector<uint64_t> registers;
  for (const uint8_t index : kRegisterIndexes) registers.push_back(copy.registers[index]);
  const size_t start =
      offsetof(weave_stack_copy, pages) + registers[kStackPointer] % WEAVE_COPY_PAGE;
  const Bytes stack = message.subspan(std::min(start, message.size()));

  resolver_.defer(file_.clock().from_boottime(copy.copied_at), stack.size(),
                  [this, owner = copy.message, copied_at = copy.copied_at, place = copy.place,
                   registers, bytes = std::vector(stack.begin(), stack.end())] {
                    const uint64_t mask = (uint64_t{1} << registers.size()) - 1;
                    Thread& thread = threads_[owner.tid];
                    if (thread.by_place.size() >= kMaxPlacesPerThread) thread.by_place.clear();
                    thread.by_place[place] = thread.by_copy_time[copied_at] =
                        std::make_shared<CallStack>(resolver_.unwind(
                            owner.pid, mask, std::as_bytes(std::span(registers)), bytes));
                  });
}

void WaitRecords::end_batch() {
  if (batch_.empty()) return;
  const size_t size = batch_.size();
  resolver_.defer(file_.clock().now(), size, [this, batch = std::exchange(batch_, {})] {
    for (perfdata::Cursor in(perfdata::as_bytes(batch)); !in.rest().empty();)
      write_message(in.take(size_of_message(load<weave_message>(in.rest().data()).kind)));
  });
}

void WaitRecords::write_message(Bytes message) {
  const auto header = load<weave_message>(message.data());
  if (header.kind == WEAVE_MESSAGE_EXIT) {
    threads_.erase(header.tid);
    if (header.tid == header.pid) stacks_.forget_process(header.pid);
    return;
  }
  Thread& thread = threads_[header.tid];
  if (header.kind == WEAVE_MESSAGE_WAIT)
    return write_wait(load<weave_wait>(message.data()), thread);

  const auto stack = load<weave_kernel_stack>(message.data());
  std::vector<uint64_t> frames(stack.frames, stack.frames + header.count);
  if (header.kind == WEAVE_MESSAGE_WAKER_STACK) {
    thread.waker_frames = std::move(frames);
    thread.waker_stack_id = 0;
  } else if (frames != thread.kernel_frames) {
    thread.kernel_frames = std::move(frames);
    thread.last_stack_id = 0;
  }
}

void WaitRecords::write_wait(const weave_wait& wait, Thread& thread) {
  const uint64_t time = wait.end != 0 ? wait.end : wait.start;
  latest_time_ = std::max(latest_time_, time);
  if (wait.message.count != 0) write_loss(wait, time);

  weave_wait_record record{};
  record.start_ts = wait.start;
  record.end_ts = wait.end;
  const bool slept = (wait.flags & WEAVE_WAIT_SLEPT) != 0;
  if (slept) {
    record.flags = kWaitSlept;
    record.stack_id = sleeper_stack_id(wait, thread, record.flags);
  }
  // A preempted thread needs no waking, so a wake-up that it has is left from an aborted sleep.
  if (wait.wakeup != 0 && wait.end != 0 && (slept || wait.start == 0)) {
    // The waker may have come while the thread was still on its way to sleep.
    record.wakeup_ts = std::max<uint64_t>(wait.wakeup, wait.start + 1);
    record.waker_pid = wait.waker_pid;
    record.waker_tid = wait.waker_tid;
    if ((wait.flags & WEAVE_WAIT_HAS_WAKER_STACK) != 0)
      record.waker_stack_id = waker_stack_id(wait, thread);
    if ((wait.flags & WEAVE_WAIT_BY_INTERRUPT) != 0) record.flags |= kWaitByInterrupt;
  }
  if ((wait.flags & WEAVE_WAIT_THROTTLED) != 0) {
    record.flags |= kWaitThrottled;
  } else if (wait.end != 0 && wait.rival.name[0] != '\0') {
    record.rival_pid = wait.rival.pid;
    record.rival_tid = wait.rival.tid;
    set_text(record.rival_name, wait.rival.name);
  }
  file_.add_sample({.kind = kWaitEvent,
                    .pid = wait.message.pid,
                    .tid = wait.message.tid,
                    .cpu = wait.cpu,
                    .time = time},
                   record);
}

// One record marks the time in which the thread's state is unknown, and another counts the loss.
void WaitRecords::write_loss(const weave_wait& wait, uint64_t time) {
  OwnSample sample = {
      .kind = kWaitEvent, .pid = wait.message.pid, .tid = wait.message.tid, .time = time};
  weave_wait_record gap{};
  gap.start_ts = wait.lost_since;
  gap.end_ts = wait.start != 0 ? wait.start : time;
  gap.flags = kWaitLost;
  file_.add_sample(sample, gap);

  weave_dropped_record loss{};
  loss.count = wait.message.count;
  set_text(loss.stream, kWaitSchema.event);
  set_text(loss.cause, "the BPF ring buffer was full");
  sample.kind = WEAVE_STREAM_DROPPED;
  file_.add_sample(sample, loss);
}

// A wait whose own copy was not sent gets the stack that the thread last had at the same place.
uint32_t WaitRecords::sleeper_stack_id(const weave_wait& wait, Thread& thread, uint32_t& flags) {
  if ((wait.flags & WEAVE_WAIT_HAS_SLEEPER_STACK) == 0) return 0;
  std::map<uint64_t, UserStack>& copies = thread.by_copy_time;
  copies.erase(copies.begin(), copies.lower_bound(wait.copied_at));
  const bool has_copy = !copies.empty() && copies.begin()->first == wait.copied_at;
  const UserStack& user = has_copy ? copies.begin()->second : thread.by_place[wait.place];
  if (user && (!has_copy || wait.copied_at != wait.start)) flags |= kWaitStackGuessed;

  if (!is_defined(wait.message.pid, thread.last_stack_id) || user != thread.last_user_stack) {
    CallStack stack = {.frames = thread.kernel_frames, .truncated = user && user->truncated};
    if (user) stack.frames.insert(stack.frames.end(), user->frames.begin(), user->frames.end());
    thread.last_stack_id =
        stacks_.id_of(wait.message.pid, wait.message.tid, std::move(stack), wait.start);
    thread.last_user_stack = user;
  }
  return thread.last_stack_id;
}

uint32_t WaitRecords::waker_stack_id(const weave_wait& wait, Thread& thread) {
  if (!is_defined(wait.message.pid, thread.waker_stack_id)) {
    thread.waker_stack_id = stacks_.id_of(wait.message.pid, wait.message.tid,
                                          {.frames = thread.waker_frames}, latest_time_);
  }
  return thread.waker_stack_id;
}

// A flight recorder drops a stack that has long gone unused, also if a thread remembers its id.
bool WaitRecords::is_defined(uint32_t pid, uint32_t stack_id) const {
  return stack_id != 0 && file_.has_definition(WEAVE_STREAM_STACK, pid, stack_id);
}

}  // namespace weave::record
