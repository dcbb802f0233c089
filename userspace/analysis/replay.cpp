#include "analysis/replay.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <set>

#include "analysis/analyses.h"
#include "analysis/collectives.h"
#include "analysis/dependencies.h"
#include "analysis/ranks.h"
#include "analysis/replay_threads.h"
#include "analysis/thread_ties.h"
#include "base/progress.h"

namespace weave::analysis {
namespace {

using timeline::GpuSlice;
using Work = ReplayedQueues::Work;

// Measures the run in each lane: from the first start to the last end, in each selected window.
class RunMeter {
 public:
  explicit RunMeter(const Selection& selection) : windows_(selection.windows()) {}

  // Returns whether the work is in a window.
  bool add_start(const Moment& start, const Lanes& left_out) {
    if (window_ < windows_.size() && windows_[window_].end <= start.time) {
      close_window();
      while (window_ < windows_.size() && windows_[window_].end <= start.time) ++window_;
    }
    if (window_ == windows_.size() || start.time < windows_[window_].start) return false;
    if (!origin_) origin_ = start.time;
    if (!first_start) first_start = start.time;
    earliest_ = min(earliest_, start.shift + left_out + ns_between(*origin_, start.time));
    return true;
  }

  void add_end(const Moment& end, const Lanes& left_out) {
    latest_ = max(latest_, end.shift - left_out + ns_between(*origin_, end.time));
    if (end.time >= last_end.time) last_end = {end.time, {}, end.path};
  }

  void close_window() {
    if (!origin_) return;
    if (*origin_ == first_start) lead_shift = earliest_;
    // A lane has no length where the window held only the work that it leaves out.
    lengths = lengths + max(latest_ - earliest_, 0);
    origin_.reset();
    earliest_ = kForever;
    latest_ = -kForever;
  }

  Lanes lengths, lead_shift;
  std::optional<uint64_t> first_start;
  Moment last_end;

 private:
  std::span<const Interval> windows_;
  size_t window_ = 0;
  std::optional<uint64_t> origin_;  // Times count from here, so that a double holds them exactly.
  Lanes earliest_ = kForever, latest_ = -kForever;
};

// One pass over the trace, for as many scenarios as there are lanes.
class Pass {
 public:
  Pass(Analyses& analyses, const ThreadTies& ties, RuleFinder& rules,
       std::span<const Scenario> scenarios)
      : analyses_(analyses),
        trace_(analyses.trace),
        roles_(analyses.roles()),
        collectives_(analyses.collectives()),
        scenarios_(analyses, rules, scenarios),
        threads_(analyses, ties, scenarios_, log_, trace_.gpu_slices.front().start),
        meter_(analyses.selection) {
    std::set<timeline::TaskId> pids_with_records;
    for (const timeline::Sync& sync : trace_.syncs)
      pids_with_records.insert(pids_with_records.end(), sync.emitter.pid);
    for (const timeline::TaskId pid : trace_.slot_pids)
      slots_.push_back({&threads_.process(pid), pids_with_records.contains(pid)});
    for (const GpuSlice& slice : trace_.gpu_slices) replay_work(slice);
    meter_.close_window();
  }

  uint64_t now_ns() const { return static_cast<uint64_t>(meter_.lengths[0]); }

  Prediction prediction(size_t lane) const {
    const double lead_shift = meter_.lead_shift[lane];
    return {.gain_ns = std::llround(meter_.lengths[0] - meter_.lengths[lane]),
            .lead_gain_ns = lead_shift < kForever / 2 ? std::llround(-lead_shift) : 0,
            .removed_ns = static_cast<uint64_t>(threads_.most_removed()[lane])};
  }

  CriticalPath critical_path() {
    return meter_.first_start ? log_.trace_back(analyses_, meter_.last_end, *meter_.first_start)
                              : CriticalPath();
  }

  std::vector<std::string> missing_edges(const ThreadTies& ties) const;
  bool lacks_wakers() const { return 100 * threads_.ns_without_waker() > now_ns(); }

 private:
  struct Slot {
    ReplayedThreads::Process* process;
    bool has_wait_records;
  };

  void replay_work(const GpuSlice& slice);
  Moment find_start(const GpuSlice& slice, const timeline::ThreadSlice* launch,
                    const ReplayedQueues::Queue& queue);

  Analyses& analyses_;
  const timeline::Trace& trace_;
  const CallRoles& roles_;
  const MatchedCollectives& collectives_;
  Scenarios scenarios_;
  PathLog log_;
  ReplayedThreads threads_;
  RunMeter meter_;
  std::vector<Slot> slots_;  // By the slice's device slot.
  size_t next_collective_kernel_ = 0;
  std::map<uint32_t, std::shared_ptr<Meeting>> open_meetings_;
};

void Pass::replay_work(const GpuSlice& slice) {
  ReplayedThreads::Process& process = *slots_[slice.device_slot].process;
  threads_.advance(process, slice.start);
  ReplayedQueues::Queue& queue =
      process.queues.use(trace_.slot_agents[slice.device_slot], slice.queue);
  const timeline::ThreadSlice* launch = trace_.launch_of(slice);
  const Moment start = find_start(slice, launch, queue);
  const Lanes factors = scenarios_.of_work(slice, launch);
  const Lanes& left_out = scenarios_.left_out(slice.device_slot);

  Work& work = queue.add(slice);
  work.own_end = {slice.end, start.shift + (factors - 1) * ns_between(slice.start, slice.end),
                  start.path};
  const bool is_measured =
      analyses_.selection.has_owner(slice) && meter_.add_start(start, left_out);
  if (!analyses_.collective_kernels.has(slice)) {
    if (is_measured) meter_.add_end(work.own_end, left_out);
    return;
  }

  const uint32_t index = collectives_.of_kernel[next_collective_kernel_++];
  const Collective& collective = collectives_.list[index];
  std::shared_ptr<Meeting>& meeting = open_meetings_[index];
  if (meeting == nullptr) meeting = std::make_shared<Meeting>();
  meeting->factors = factors;
  meeting->arrive(start, left_out);
  work.meeting = meeting;
  if (meeting->arrived < collective.rank_count) return;

  // Only now is it known when the ranks end. The last to arrive stands for all of them.
  open_meetings_.erase(index);
  Moment end = work.end();
  end.time = collective.end;
  if (is_measured) meter_.add_end(end, collective.rank_count > 1 ? Lanes() : left_out);
}

Moment Pass::find_start(const GpuSlice& slice, const timeline::ThreadSlice* launch,
                        const ReplayedQueues::Queue& queue) {
  // A kernel may be allowed to start a little before the one before it ends.
  constexpr uint64_t kOverlapNs = 10'000;
  const auto [process, has_wait_records] = slots_[slice.device_slot];
  Join join(slice.start);
  const bool has_launch = launch != nullptr && threads_.follow_launch(*launch, slice.start, join);
  if (const Work* previous = queue.last_ended_by(slice.start + kOverlapNs))
    join.follow(previous->end(), roles_.queue_gap_ns);

  bool may_lack_record = !has_wait_records || !has_launch;
  if (has_wait_records) {
    const uint64_t previous = queue.size() > 0 ? queue.newest().slice->correlation : 0;
    for (const timeline::Sync& sync : syncs_since(trace_, slice, previous)) {
      if (!makes_wait(sync, slice, queue.agent)) continue;
      const Work* awaited = sync.kind == timeline::SyncKind::kQueueForEvent
                                ? process->queues.at(sync.awaited)
                                : nullptr;
      if (awaited != nullptr && awaited->slice->end <= slice.start + kOverlapNs) {
        join.follow(awaited->end(), roles_.queue_gap_ns);
      } else {
        may_lack_record = true;
      }
    }
  }

  // Work that was late is taken to have waited for another queue's, if that ended just before it.
  // That also happens without any wait, when the other had filled the GPU.
  if (join.unexplained_ns() > kOverlapNs) {
    if (const Work* other = process->queues.last_ended_by(slice.start, &queue)) {
      const double distance = ns_between(other->slice->end, slice.start);
      if ((may_lack_record ? 2 : 10) * distance < join.unexplained_ns())
        join.follow(other->end(), slice.start - other->slice->end);
    }
  }
  if (join.is_empty()) join.follow({.time = slice.start}, 0);
  return {slice.start, join.shift(),
          log_.add_work(join.decider(), static_cast<size_t>(&slice - trace_.gpu_slices.data()))};
}

std::vector<std::string> Pass::missing_edges(const ThreadTies& ties) const {
  std::vector<std::string> missing;
  if (100 * roles_.without_launch > trace_.gpu_slices.size())
    missing.emplace_back("the calls that launched some of the work");
  if (std::ranges::any_of(slots_, [](const Slot& slot) {
        return !slot.has_wait_records && slot.process->queues.recent().size() > 1;
      }))
    missing.emplace_back("which queue waits for which");
  if ((trace_.transitions.empty() && !trace_.calls.empty()) || lacks_wakers())
    missing.emplace_back("which thread waits for which");
  if (20 * threads_.gil_wait_ns() > now_ns())
    missing.emplace_back("how its threads would share the GIL");
  if (!ties.rank_threads.empty()) missing.emplace_back("which rank's host waits for which");
  if (collectives_.participants.size() == 1 || world_size_of(analyses_).missing() > 0)
    missing.emplace_back("some of the ranks that its collectives wait for");
  return missing;
}

}  // namespace

Replay replay(Analyses& analyses, const ThreadTies& ties, RuleFinder& rules,
              std::span<const Scenario> scenarios) {
  Replay result;
  if (analyses.trace.gpu_slices.empty()) return result;
  Progress::begin("replaying the job");
  do {
    const size_t count = std::min(scenarios.size(), Lanes::kCount - 1);
    Pass pass(analyses, ties, rules, scenarios.first(count));
    for (size_t lane = 1; lane <= count; ++lane)
      result.predictions.push_back(pass.prediction(lane));
    scenarios = scenarios.subspan(count);
    if (!scenarios.empty()) continue;
    result.now_ns = pass.now_ns();
    result.critical_path = pass.critical_path();
    result.lacks_wakers = pass.lacks_wakers();
    result.missing_edges = pass.missing_edges(ties);
  } while (!scenarios.empty());
  return result;
}

}  // namespace weave::analysis
