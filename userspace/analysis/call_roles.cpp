#include "analysis/call_roles.h"

#include <algorithm>
#include <string_view>

#include "analysis/dependencies.h"
#include "analysis/name_filter.h"
#include "base/distribution.h"
#include "base/flat_map.h"
#include "base/partition_near.h"

namespace weave::analysis {
namespace {

using timeline::GpuSlice;
using timeline::OperationKind;
using timeline::ThreadSlice;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Most imports have no records of waits, so the name has to tell.
bool is_named_as_wait(std::string_view call) {
  return contains(call, "Synchronize") || call == "clFinish" || call == "clWaitForEvents" ||
         contains(call, "signal_wait") || (contains(call, "Memcpy") && !contains(call, "Async"));
}

// Freeing device memory first waits for all the work that may use it.
bool frees_memory(std::string_view call) {
  return call == "cudaFree" || call == "hipFree" || call.starts_with("cuMemFree_");
}

bool waits_for_all_queues(std::string_view call) {
  return contains(call, "DeviceSynchronize") || contains(call, "CtxSynchronize") ||
         frees_memory(call);
}

bool is_of_opencl(std::string_view call) { return call.starts_with("clEnqueue"); }

// Keeps an even sample, whose percentiles are far quicker to take than those of millions of values.
class Sample {
 public:
  explicit Sample(uint64_t largest = UINT64_MAX) : largest_(largest) {}

  void add(uint64_t value) {
    if (value > largest_) return;
    constexpr uint64_t kStride = 61;  // A prime, so that it does not fall in with a loop's period.
    ++count_;
    if (count_ <= Distribution::kExactValues || count_ % kStride == 0) values_.add(value);
  }
  uint64_t count() const { return count_; }
  uint64_t percentile(unsigned percent) const {
    return count_ > 0 ? values_.percentile(percent) : 0;
  }

 private:
  uint64_t largest_, count_ = 0;
  Distribution values_;
};

}  // namespace

std::span<const timeline::Sync> syncs_of(const timeline::Trace& trace, const ThreadSlice& call,
                                         size_t& hint) {
  const timeline::Sync wanted = {.emitter = {call.pid, call.family},
                                 .waiting = {.correlation = call.correlation}};
  using timeline::Sync;
  const size_t first =
      partition_near(trace.syncs, hint, [&](const Sync& sync) { return sync < wanted; });
  hint = partition_near(trace.syncs, first, [&](const Sync& sync) { return !(wanted < sync); });
  return trace.syncs.subspan(first, call.correlation != 0 ? hint - first : 0);
}

CallRoles::CallRoles(const timeline::Trace& trace) : trace_(trace), roles_(trace.calls.size()) {
  find_launches();
  find_waits();
  find_threads();
}

void CallRoles::find_launches() {
  // No runtime takes this long to start work, or to queue it. A longer time had another cause.
  constexpr uint64_t kLongestUsualNs = 200'000;
  NameFilter opencl_calls(trace_.names, is_of_opencl);
  FlatMap<uint64_t> end_by_queue;
  Sample latencies(kLongestUsualNs), gaps(kLongestUsualNs);
  for (const GpuSlice& slice : trace_.gpu_slices) {
    const uint64_t queue_end =
        std::exchange(end_by_queue[{slice.device_slot, slice.queue}], slice.end);
    const ThreadSlice* call = trace_.launch_of(slice);
    if (call == nullptr) {
      ++without_launch;
      continue;
    }
    CallRole& role = role_of(*call);
    const bool is_kernel = slice.kind == OperationKind::kKernel;
    if (!role.launches) {
      role.launches = true;
      role.returns_before_work = call->end <= slice.start;
      role.meets_backlog = queue_end > call->end + kLongestUsualNs;
      const uint64_t delay_ns =
          slice.start - std::min(slice.start, std::max(call->start, queue_end));
      role.is_slow_to_submit =
          delay_ns > kLongestWakeupNs && 2 * delay_ns > call->end - call->start;
      if (queue_end <= call->end) latencies.add(slice.start - std::min(slice.start, call->end));
    }
    if (queue_end > call->end) gaps.add(slice.start - std::min(slice.start, queue_end));
    role.launches_kernel = role.launches_kernel || is_kernel;
    if (is_kernel) {
      role.waits_unasked = queue_end > call->end && call->end - call->start > kLongestUsualNs / 4;
      continue;
    }
    if (is_large_pageable_copy(slice)) {
      role.stages_copy = true;
      pageable_bytes += slice.bytes;
    }
    // A short copy may end within its call by chance. But one to pageable memory always does, and
    // in OpenCL the caller says which blocks.
    const bool may_block =
        opencl_calls.accepts(call->name) || (slice.kind == OperationKind::kToHost &&
                                             slice.host_memory != timeline::HostMemory::kPinned);
    role.waits = may_block && slice.end <= call->end && trace_.syncs.empty();
    if (slice.kind == OperationKind::kToHost &&
        slice.host_memory == timeline::HostMemory::kPageable)
      role.waits = true;
  }
  launch_latency_ns = latencies.percentile(50);
  // Work may have piled up only because something disturbed the queue, so the quick cases count.
  queue_gap_ns = gaps.percentile(10);
}

void CallRoles::find_waits() {
  NameFilter waits(trace_.names, is_named_as_wait);
  NameFilter frees(trace_.names, frees_memory);
  NameFilter device_waits(trace_.names, waits_for_all_queues);
  size_t hint = 0;
  const ThreadSlice* latest_wait = nullptr;
  for (const ThreadSlice& call : trace_.calls) {
    CallRole& role = role_of(call);
    // The driver's call inside a runtime's wait is the same wait.
    if (latest_wait != nullptr && latest_wait->tid == call.tid && call.end <= latest_wait->end &&
        call.start < latest_wait->end) {
      role.waits = false;
      continue;
    }
    role.waits = role.waits || waits.accepts(call.name) ||
                 (!trace_.syncs.empty() &&
                  !std::ranges::all_of(syncs_of(trace_, call, hint), holds_up_a_queue));
    role.waits_unasked = role.waits_unasked || frees.accepts(call.name);
    role.waits_for_device = role.blocks() && device_waits.accepts(call.name);
    if (!role.waits) continue;
    latest_wait = &call;
    ++wait_count;
  }
}

// A job counts as launching in runs if most of its launches follow another within a short time.
void CallRoles::find_threads() {
  constexpr uint64_t kFewestLaunches = 16, kLongestMedianNs = 250'000;
  constexpr uint64_t kShortNs = 100'000, kLongNs = 1'000'000, kLongestToMedian = 20;
  Sample intervals;
  uint64_t all_launches = 0;
  for (std::span<const ThreadSlice> rest = trace_.calls; !rest.empty();) {
    CallingThread thread = {
        .pid = rest.front().pid,
        .tid = rest.front().tid,
        .calls = timeline::equal_range_by(rest, rest.front().tid, &ThreadSlice::tid)};
    rest = rest.subspan(thread.calls.size());
    const ThreadSlice* previous_launch = nullptr;
    bool has_role = false, has_waited = false;
    for (const ThreadSlice& call : thread.calls) {
      CallRole& role = role_of(call);
      has_role = has_role || role.has_any();
      if (role.launches) {
        ++thread.launch_count;
        thread.launches_kernels = thread.launches_kernels || role.launches_kernel;
        role.follows_wait = has_waited;
        if (previous_launch != nullptr && !has_waited && !role.waits)
          intervals.add(call.end - std::min(call.end, previous_launch->end));
        previous_launch = &call;
        has_waited = false;
      }
      has_waited = has_waited || role.waits;
    }
    all_launches += thread.launch_count;
    if (has_role) threads.push_back(thread);
  }
  for (const CallingThread& thread : threads) {
    const CallingThread*& best = main_launchers_[thread.pid];
    if (best == nullptr || thread.launch_count > best->launch_count) best = &thread;
  }

  const uint64_t median = launch_runs.usual_interval_ns = intervals.percentile(50);
  if (intervals.count() >= kFewestLaunches && 4 * intervals.count() >= 3 * all_launches &&
      median <= kLongestMedianNs)
    launch_runs.longest_interval_ns = std::clamp(kLongestToMedian * median, kShortNs, kLongNs);
}

const CallingThread* CallRoles::find_thread(timeline::TaskId tid) const {
  const auto found = timeline::equal_range_by(std::span(threads), tid, &CallingThread::tid);
  return found.empty() ? nullptr : found.data();
}

timeline::TaskId CallRoles::main_launcher_of(timeline::TaskId pid) const {
  const auto found = main_launchers_.find(pid);
  return found != main_launchers_.end() ? found->second->tid : pid;
}

}  // namespace weave::analysis
