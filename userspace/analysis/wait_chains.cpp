#include "analysis/wait_chains.h"

#include <algorithm>
#include <span>

#include "analysis/own_code.h"
#include "analysis/threads.h"

namespace weave::analysis {
namespace {

using symbols::Frame;
using timeline::kNoStack;
using timeline::TaskId;

constexpr size_t kMaxChainLength = 8;

// A main thread that was only guessed to be giving work is not doing so while it waits for a lock.
// It may be joining the thread in question, which then runs the loop itself.
void take_back_lock_waits(const IdleSlice& own, std::span<IdleSlice> given) {
  for (IdleSlice& slice : given) {
    if (slice.cause != Cause::kLockWait) continue;
    const timeline::Interval time = {slice.start, slice.end};
    slice = own;
    slice.start = time.start;
    slice.end = time.end;
  }
}

// A thread that waits for a CPU, and then has to wait for its next task anyway, has held up nobody.
// That is common in a queue's feeder, which is preempted by the very reader that it has woken.
void blame_next_giver_for_starving(std::vector<IdleSlice>& activities) {
  const IdleSlice* next_wait = nullptr;
  for (auto activity = activities.rbegin(); activity != activities.rend(); ++activity) {
    if (activity->waker_tid != 0 && activity->cause != Cause::kGilWait) next_wait = &*activity;
    if (activity->cause != Cause::kCpuStarved || next_wait == nullptr) continue;
    activity->waker_pid = next_wait->waker_pid;
    activity->waker_tid = next_wait->waker_tid;
  }
}

}  // namespace

bool is_in_queue(const symbols::Stacks& stacks, symbols::StackId stack) {
  bool waits_for_condition = false;
  for (; stack != kNoStack; stack = stacks.caller(stack)) {
    const Frame& frame = stacks.top(stack);
    if (frame.kind == Frame::Kind::kPython) {
      return waits_for_condition || frame.file.ends_with("/threading.py") ||
             frame.file.ends_with("/queue.py");
    }
    waits_for_condition = waits_for_condition ||
                          frame.function.find("pthread_cond_") != std::string::npos ||
                          frame.function.starts_with("_queue_SimpleQueue_get");
  }
  return waits_for_condition;
}

bool WaitChains::can_go_on_to(TaskId tid) const {
  return tid != 0 && chain_.size() < kMaxChainLength && std::ranges::count(chain_, tid) == 0;
}

// A thread of a framework or a pool has none of the user's code on its stack between two tasks. A
// worker that the user wrote has, and so does a training loop that waits for its data. But only
// the worker is fed by the main thread.
bool WaitChains::waits_for_work(TaskId pid, const IdleSlice& slice) {
  if (slice.cause != Cause::kLockWait || (slice.waker_tid != 0 && slice.waker_pid != pid))
    return false;
  if (!own_code_.has_own_frame(slice.stack)) return true;
  return (slice.waker_tid == pid || slice.waker_tid == 0) &&
         is_in_queue(trace_.stacks, slice.stack);
}

// Returns the thread whose time this slice is, or zeros if it is the slice's own. If the recording
// does not say who gave a thread its work, the main thread is taken to have.
WaitChains::ThreadIds WaitChains::find_giver(TaskId pid, const IdleSlice& slice) {
  const ThreadIds waker = {slice.waker_pid, slice.waker_tid}, main_thread = {pid, pid};
  if (slice.missing == MissingData::kNoThread) return waker;
  if (slice.tid == pid) return {};
  if (waits_for_work(pid, slice)) return waker.tid != 0 ? waker : main_thread;
  // An import shows such a thread as being in no function, and in no range of the user's.
  const bool is_between_tasks =
      slice.missing == MissingData::kStatesInAnImport && slice.stack == kNoStack &&
      timeline::equal_range_by(trace_.ranges, slice.tid, &timeline::ThreadSlice::tid).empty();
  return is_between_tasks ? main_thread : ThreadIds();
}

void WaitChains::split(TaskId pid, TaskId tid, timeline::Interval time,
                       std::vector<IdleSlice>& slices) {
  size_t index = slices.size();
  threads_.split(tid, time, slices);
  const auto giver_of = [&](const IdleSlice& slice) {
    if (slice.cause != Cause::kLockWait && slice.cause != Cause::kUnknown) return ThreadIds();
    const ThreadIds giver = find_giver(pid, slice);
    const bool is_known =
        giver.tid != tid && can_go_on_to(giver.tid) && threads_.is_known(giver.tid);
    return is_known ? giver : ThreadIds();
  };
  while (index < slices.size() && giver_of(slices[index]).tid == 0) ++index;
  if (index == slices.size()) return;

  const std::vector<IdleSlice> rest(slices.begin() + static_cast<ptrdiff_t>(index), slices.end());
  slices.resize(index);
  chain_.push_back(tid);
  for (const IdleSlice& slice : rest) {
    const ThreadIds giver = giver_of(slice);
    if (giver.tid == 0) {
      slices.push_back(slice);
      continue;
    }
    const size_t first = slices.size();
    split(giver.pid, giver.tid, {slice.start, slice.end}, slices);
    if (slice.waker_tid == 0 && own_code_.has_own_frame(slice.stack))
      take_back_lock_waits(slice, std::span(slices).subspan(first));
  }
  chain_.pop_back();
}

// A waker has no launch to fall back on, so a run without a sample takes the stack of the nearest
// sample outside the run.
void WaitChains::follow(const IdleSlice& wait, const Visit& visit) {
  std::vector<IdleSlice> activities;
  threads_.split(wait.waker_tid, {wait.start, wait.end}, activities);
  blame_next_giver_for_starving(activities);
  chain_.push_back(wait.tid);
  for (IdleSlice& activity : activities) {
    if (can_go_on_to(activity.waker_tid) && threads_.is_known(activity.waker_tid)) {
      follow(activity, visit);
      continue;
    }
    if (activity.stack == kNoStack && is_awake(activity.cause))
      activity.stack = threads_.stack_near(activity.tid, {activity.start, activity.end});
    visit(wait.waker_pid, activity);
  }
  chain_.pop_back();
}

}  // namespace weave::analysis
