#include "analysis/stragglers.h"

#include <algorithm>

#include "analysis/analyses.h"
#include "analysis/call_roles.h"
#include "analysis/collectives.h"
#include "analysis/thread_ties.h"

namespace weave::analysis {
namespace {

using timeline::TaskId;

struct Candidate {
  uint32_t rank = 0;
  uint64_t waited_ns = 0;
  TaskId pid = 0;
  std::optional<uint32_t> device = {};
};

// Returns the straggler, with its slots, if one of the input's processes or GPUs clearly is one.
std::optional<Straggler> among_one_input(Analyses& analyses, const ThreadTies& ties) {
  const timeline::Trace& trace = analyses.trace;
  std::vector<Candidate> candidates;
  for (const Participant& one : analyses.collectives().participants)
    candidates.push_back({one.rank, one.waited_ns, one.pid, one.device});
  if (candidates.size() < 2) {
    candidates.clear();
    for (const ThreadTies::RankThread& one : ties.rank_threads)
      candidates.push_back({static_cast<uint32_t>(candidates.size()), one.waited_ns, one.pid});
  }
  if (candidates.size() < 2) return std::nullopt;
  std::ranges::sort(candidates, {}, &Candidate::waited_ns);
  const Candidate& least = candidates[0];
  if (!is_clear_straggler(least.waited_ns, candidates[1].waited_ns, analyses.selection.extent()))
    return std::nullopt;

  Straggler straggler = {.rank = least.rank,
                         .own_wait_ns = least.waited_ns,
                         .longest_wait_ns = candidates.back().waited_ns};
  for (size_t slot = 0; slot < trace.slot_pids.size(); ++slot) {
    straggler.device_slots.push_back(trace.slot_pids[slot] == least.pid &&
                                     (!least.device || trace.slot_devices[slot] == least.device));
  }
  return straggler;
}

std::optional<Straggler> among_inputs(const timeline::Trace& trace,
                                      const std::vector<Rank>& ranks) {
  const auto rank = std::ranges::find_if(ranks, &Rank::is_straggler);
  if (rank == ranks.end()) return std::nullopt;
  Straggler straggler = {.rank = rank->rank, .host = rank->host, .own_wait_ns = rank->waited};
  for (const Rank& other : ranks)
    straggler.longest_wait_ns = std::max(straggler.longest_wait_ns, other.waited);
  for (const TaskId pid : trace.slot_pids)
    straggler.device_slots.push_back(trace.input_of(pid) == &trace.inputs[rank->input]);
  return straggler;
}

// The times in which others waited for the process, in collectives or on their hosts.
std::vector<Interval> find_late_times(Analyses& analyses, const ThreadTies& ties, TaskId pid,
                                      uint32_t device, Straggler& straggler) {
  std::vector<Interval> times;
  const auto add = [&](Interval part) { times.push_back(part); };
  const MatchedCollectives& collectives = analyses.collectives();
  for (const Collective& collective : collectives.list) {
    if (collective.rank_count < 2 || !analyses.selection.has_time(collective.start)) continue;
    ++straggler.collective_count;
    const Participant& last = collectives.participants[collective.last];
    if (last.pid != pid || last.device != device) continue;
    ++straggler.last_count;
    analyses.selection.clip(collective.start, collective.last_start, add);
  }
  // Ranks also meet while they start and while they end, when none of them is behind in its work.
  const Interval run = analyses.trace.gpu_extent();
  for (const ThreadTies::RankThread& other : ties.rank_threads) {
    if (other.pid == pid) continue;
    for (const Interval& wait : other.waits)
      analyses.selection.clip(std::max(wait.start, run.start), std::min(wait.end, run.end), add);
  }
  unite(times);
  return times;
}

// The other ranks are taken to be alike, so the first of them stands for all. Only the time in
// which both were recorded counts.
std::optional<Activity> find_excess(Analyses& analyses, size_t slot, const Straggler& straggler) {
  const timeline::Trace& trace = analyses.trace;
  const auto peer = std::ranges::find_if(trace.gpu_slices, [&](const timeline::GpuSlice& slice) {
    return !straggler.device_slots[slice.device_slot];
  });
  if (peer == trace.gpu_slices.end()) return std::nullopt;
  Interval both = trace.gpu_extent();
  for (const TaskId pid : {trace.slot_pids[slot], peer->pid}) {
    if (const timeline::Input* input = trace.input_of(pid))
      both = {std::max(both.start, input->extent.start), std::min(both.end, input->extent.end)};
  }
  const auto activities_of = [&](size_t of_slot, ActivitySummer::Naming naming) {
    ActivitySummer summer(analyses, naming);
    const TaskId pid = trace.slot_pids[of_slot];
    analyses.selection.clip(both.start, both.end, [&](Interval part) {
      summer.add_thread(analyses.roles().main_launcher_of(pid), part);
      summer.add_gpu(pid, trace.slot_devices[of_slot], part, false);
    });
    return summer.finish();
  };
  for (const auto naming :
       {ActivitySummer::Naming::kByFunction, ActivitySummer::Naming::kByRange}) {
    const std::vector<Activity> own = activities_of(slot, naming);
    const std::vector<Activity> usual = activities_of(peer->device_slot, naming);
    // More work on the GPU also makes the host wait longer, so the GPU is asked first.
    for (const bool on_gpu : {true, false}) {
      Activity excess = largest_excess(own, usual, on_gpu);
      if (2 * excess.ns > straggler.late_ns && excess.place.function != kUnknownFunction)
        return excess;
    }
    if (trace.operators.empty()) break;
  }
  return std::nullopt;
}

void explain(Analyses& analyses, const ThreadTies& ties, size_t slot, Straggler& straggler) {
  const TaskId pid = analyses.trace.slot_pids[slot];
  const uint32_t device = analyses.trace.slot_devices[slot];
  const timeline::Input* input = analyses.trace.input_of(pid);
  const uint64_t recorded_from = input != nullptr ? input->extent.start : 0;
  const TaskId tid = analyses.roles().main_launcher_of(pid);

  ActivitySummer on_gpu(analyses), by_function(analyses);
  ActivitySummer by_range(analyses, ActivitySummer::Naming::kByRange);
  uint64_t busy_ns = 0;
  for (Interval time : find_late_times(analyses, ties, pid, device, straggler)) {
    straggler.late_ns += time.end - time.start;
    const uint64_t start = std::clamp(recorded_from, time.start, time.end);
    straggler.unrecorded_ns += start - std::exchange(time.start, start);
    busy_ns += on_gpu.add_gpu(pid, device, time, false);
    by_function.add_thread(tid, time);
    by_range.add_thread(tid, time);
  }
  if (straggler.late_ns > 0) straggler.excess = find_excess(analyses, slot, straggler);
  const uint64_t recorded_ns = straggler.late_ns - straggler.unrecorded_ns;
  if (2 * busy_ns > recorded_ns) {
    straggler.activities = on_gpu.finish();
    return;
  }
  straggler.activities = by_function.finish();
  if (!straggler.activities.empty() && 3 * straggler.activities[0].ns < recorded_ns)
    straggler.activities = by_range.finish();
}

}  // namespace

std::optional<Straggler> find_straggler(Analyses& analyses, const std::vector<Rank>& ranks,
                                        const ThreadTies& ties) {
  const timeline::Trace& trace = analyses.trace;
  std::optional<Straggler> straggler =
      ranks.empty() ? among_one_input(analyses, ties) : among_inputs(trace, ranks);
  if (!straggler) return std::nullopt;

  // A rank with several GPUs is described by the one that it uses most.
  std::vector<uint64_t> counts(trace.slot_pids.size());
  for (const timeline::GpuSlice& slice : trace.gpu_slices) {
    if (straggler->device_slots[slice.device_slot]) ++counts[slice.device_slot];
  }
  for (size_t slot = 0; slot < counts.size(); ++slot) {
    if (counts[slot] > 0) straggler->devices.push_back(trace.devices[trace.slot_devices[slot]].id);
  }
  if (!straggler->devices.empty()) {
    explain(analyses, ties, static_cast<size_t>(std::ranges::max_element(counts) - counts.begin()),
            *straggler);
  }
  return straggler;
}

}  // namespace weave::analysis
