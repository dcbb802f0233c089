#include "analysis/dependencies.h"

#include <string>

#include "base/partition_near.h"

namespace weave::analysis {
namespace {

using timeline::Emitter;
using timeline::GpuSlice;
using timeline::QueuePoint;
using timeline::Sync;
using timeline::SyncKind;
using timeline::ThreadSlice;

// Whether an API call with this name makes later GPU work wait for other work.
bool sets_up_wait(const std::string& call) {
  for (const char* part : {"StreamWait", "EnqueueBarrier", "EnqueueMarkerWith", "EnqueueWait"}) {
    if (call.find(part) != std::string::npos) return true;
  }
  return false;
}

}  // namespace

bool holds_up_a_queue(const Sync& sync) {
  return sync.kind == SyncKind::kQueueForEvent || sync.kind == SyncKind::kQueueForOutside;
}

std::span<const Sync> syncs_since(const timeline::Trace& trace, const GpuSlice& next,
                                  uint64_t previous) {
  // The limit keeps a queue that is seldom used from taking quadratic time.
  constexpr size_t kMaxCandidates = 4096;
  const Emitter emitter = {next.pid, next.family};
  const Sync first = {.emitter = emitter,
                      .waiting = {.correlation = std::min(previous + 1, next.correlation)}};
  const Sync last = {.emitter = emitter, .waiting = {.correlation = next.correlation}};
  // The search starts where this thread's last one ended. That affects only its speed.
  thread_local size_t end = 0;
  end = partition_near(trace.syncs, end, [&](const Sync& sync) { return !(last < sync); });
  const size_t begin =
      std::max(partition_near(trace.syncs, end, [&](const Sync& sync) { return sync < first; }),
               end - std::min(end, kMaxCandidates));
  return trace.syncs.subspan(begin, end - begin);
}

bool makes_wait(const Sync& sync, const GpuSlice& next, uint32_t agent) {
  const QueuePoint& point = sync.waiting;
  const bool is_for_next = point.queue == QueuePoint::kNoQueue
                               ? point.correlation == next.correlation
                               : point.queue == next.queue && point.agent == agent;
  return is_for_next && holds_up_a_queue(sync);
}

Dependencies::Dependencies(const timeline::Trace& trace)
    : trace_(trace), wait_calls_(trace.names, sets_up_wait) {
  for (const Sync& sync : trace.syncs) {
    emitters_that_record_waits_.insert(emitters_that_record_waits_.end(), sync.emitter);
    has_queue_waits_ = has_queue_waits_ || holds_up_a_queue(sync);
  }
  if (trace.devices.size() < 2) return;

  for (size_t slot = 0; slot < trace.slot_devices.size(); ++slot) {
    std::vector<uint32_t>& devices = devices_by_process_[trace.slot_pids[slot]];
    if (std::ranges::count(devices, trace.slot_devices[slot]) == 0)
      devices.push_back(trace.slot_devices[slot]);
  }
  std::erase_if(devices_by_process_, [](const auto& entry) { return entry.second.size() < 2; });
}

Dependencies::QueueKey Dependencies::key_of(const GpuSlice& slice) const {
  return {{slice.pid, slice.family}, trace_.slot_agents[slice.device_slot], slice.queue};
}

void Dependencies::remember(const GpuSlice& slice) {
  Queue& queue = queues_[key_of(slice)];
  queue.slices[queue.count++ % queue.slices.size()] = &slice;
}

uint64_t Dependencies::end_of_wait(const GpuSlice& next, const ThreadSlice& launch,
                                   uint64_t submitted,
                                   std::span<const GpuSlice* const> latest) const {
  if (!emitters_that_record_waits_.contains({next.pid, next.family}))
    return guess_end_of_wait(next, launch, submitted, latest);
  if (!has_queue_waits_) return submitted;
  return std::clamp(end_of_recorded_waits(next), submitted, next.start);
}

// The waits that apply are those that the queue was given since its previous slice. When a wait
// for a host function or another process ends is not known, so it lasts until the slice starts.
uint64_t Dependencies::end_of_recorded_waits(const GpuSlice& next) const {
  const auto [emitter, agent, queue] = key_of(next);
  const auto own_queue = queues_.find(key_of(next));
  const uint64_t previous = own_queue != queues_.end() ? own_queue->second.newest().correlation : 0;
  uint64_t ready = 0;
  for (const Sync& sync : syncs_since(trace_, next, previous)) {
    if (!makes_wait(sync, next, agent)) continue;
    if (sync.kind == SyncKind::kQueueForOutside) return next.start;
    ready = std::max(ready, end_of_work_at(emitter, sync.awaited));
  }
  return ready;
}

// Returns 0 if that work is unknown, or ended long ago.
uint64_t Dependencies::end_of_work_at(Emitter emitter, const QueuePoint& point) const {
  const bool is_exact = point.queue == QueuePoint::kNoQueue;
  uint64_t end = 0;
  for (auto entry = queues_.lower_bound({emitter, 0, 0});
       entry != queues_.end() && std::get<Emitter>(entry->first) == emitter; ++entry) {
    if (!is_exact && entry->first != QueueKey{emitter, point.agent, point.queue}) continue;
    for (size_t age = 0; age < entry->second.size(); ++age) {
      const GpuSlice& slice = entry->second.newest(age);
      const bool is_awaited = is_exact ? slice.correlation == point.correlation
                                       : slice.correlation <= point.correlation;
      if (is_awaited && slice.correlation != 0) end = std::max(end, slice.end);
    }
  }
  return end;
}

// Whether the launching thread has set up a wait since it last gave this queue some work.
bool Dependencies::follows_wait_call(const GpuSlice& next, const ThreadSlice& launch) const {
  // The limit keeps a queue that is seldom used from taking quadratic time.
  constexpr size_t kMaxCalls = 4096;
  const auto queue = queues_.find(key_of(next));
  const ThreadSlice* previous =
      queue != queues_.end() ? trace_.launch_of(queue->second.newest()) : nullptr;
  const auto index = static_cast<size_t>(&launch - trace_.calls.data());
  for (size_t back = 1; back <= std::min(index, kMaxCalls); ++back) {
    const ThreadSlice& call = trace_.calls[index - back];
    if (call.tid != launch.tid || (previous != nullptr && call.start <= previous->start)) break;
    if (wait_calls_.accepts(call.name)) return true;
  }
  return false;
}

// The candidate is the same process's last slice to end on another GPU, between the submission and
// the start of `next`. It is accepted if it ended in the second half of that time, and a call asked
// for a wait.
uint64_t Dependencies::guess_end_of_wait(const GpuSlice& next, const ThreadSlice& launch,
                                         uint64_t submitted,
                                         std::span<const GpuSlice* const> latest) const {
  const auto devices = devices_by_process_.find(next.pid);
  if (devices == devices_by_process_.end()) return submitted;
  uint64_t end = submitted;
  for (const uint32_t device : devices->second) {
    const GpuSlice* other = latest[device];
    if (other != nullptr && other->pid == next.pid && other->end <= next.start)
      end = std::max(end, other->end);
  }
  const bool ended_in_second_half = end - submitted > next.start - end;
  return ended_in_second_half && (launch.waits || follows_wait_call(next, launch)) ? end
                                                                                   : submitted;
}

}  // namespace weave::analysis
