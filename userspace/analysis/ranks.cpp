#include "analysis/ranks.h"

#include <algorithm>
#include <set>
#include <span>

#include "analysis/analyses.h"
#include "analysis/collectives.h"
#include "analysis/coverage.h"
#include "analysis/sort_rows.h"
#include "analysis/threads.h"

namespace weave::analysis {
namespace {

using timeline::GpuSlice;
using timeline::Input;
using timeline::TaskId;

// What one rank's GPU work shows.
struct RankWork {
  Coverage in_collectives, in_shared_collectives;
  std::set<TaskId> launching_threads;
};

// The result has an entry for each input.
std::vector<RankWork> sum_work_by_input(Analyses& analyses) {
  const timeline::Trace& trace = analyses.trace;
  std::vector<RankWork> work(trace.inputs.size());
  const MatchedCollectives& matched = analyses.collectives();
  const auto is_shared = [](const Collective& collective) { return collective.rank_count > 1; };
  const bool are_matched = std::ranges::any_of(matched.list, is_shared);
  auto next_collective = matched.of_kernel.begin();
  for (const GpuSlice& slice : trace.gpu_slices) {
    const bool is_collective = analyses.collective_kernels.has(slice);
    const bool counts =
        is_collective && (is_shared(matched.list[*next_collective++]) || !are_matched);
    if (!is_collective && trace.transitions.empty()) continue;
    const Input* input = trace.input_of(slice.pid);
    if (input == nullptr) continue;
    RankWork& rank = work[static_cast<size_t>(input - trace.inputs.data())];
    if (is_collective) rank.in_collectives.add(slice, analyses.selection);
    if (counts) rank.in_shared_collectives.add(slice, analyses.selection);
    if (const timeline::ThreadSlice* launch = trace.launch_of(slice))
      rank.launching_threads.insert(launch->tid);
  }
  return work;
}

struct HostWait {
  uint64_t ns = 0;
  uint64_t in_run_ns = 0;  // The part between the first work of any GPU and the last.
};

// Dumps have windows of their own, and a rank must not seem to wait less because its is shorter.
Interval compared_time(const timeline::Trace& trace) {
  Interval time = trace.gpu_slices.empty() ? Interval{0, UINT64_MAX} : trace.gpu_extent();
  for (const Input& input : trace.inputs) {
    if (input.dump_window)
      time = {std::max(time.start, input.extent.start), std::min(time.end, input.extent.end)};
  }
  return time;
}

// How long the thread waited for the network or was inside a communication library. MPI may spin
// rather than sleep, so the thread's state alone does not show that it was waiting.
HostWait communication_time(Analyses& analyses, TaskId tid) {
  const std::span<const timeline::SchedTransition> transitions =
      timeline::equal_range_by(analyses.trace.transitions, tid, &timeline::SchedTransition::tid);
  if (transitions.empty()) return {};

  const Interval run = compared_time(analyses.trace);
  HostWait wait;
  std::vector<IdleSlice> slices;
  for_each_part({transitions.front().time, transitions.back().time}, [&](Interval part) {
    slices.clear();
    analyses.selection.clip(part.start, part.end, [&](Interval selected) {
      analyses.gaps.threads().split(tid, selected, slices);
    });
    for (const IdleSlice& slice : slices) {
      if (slice.cause != Cause::kNetworkWait && !analyses.code.is_communication(slice.stack))
        continue;
      const uint64_t ns = slice.end - slice.start + slice.spare_sample_ns;
      wait.ns += ns;
      if (slice.start < run.start || slice.start >= run.end) continue;
      // The wait in which a job hangs begins just before its last work ends, and is no part of the
      // run.
      wait.in_run_ns += ns - (slice.end - std::min(slice.end, run.end));
    }
  });
  return wait;
}

}  // namespace

// The rank that waited least is a straggler only if its lead over the runner-up is clear of noise.
// The runner-up must have waited for more than 5 % of the run. The lead must be more than 5 % of
// the run, or more than a quarter of the runner-up's wait.
bool is_clear_straggler(uint64_t least_wait_ns, uint64_t next_wait_ns, Interval run) {
  const uint64_t noise_ns = (run.end - run.start) / 20;
  return next_wait_ns > noise_ns &&
         next_wait_ns - least_wait_ns > std::min(noise_ns, next_wait_ns / 4);
}

uint32_t rank_of(const timeline::Trace& trace, TaskId pid) {
  const Input* input = trace.input_of(pid);
  return input != nullptr ? input->rank.value_or(static_cast<uint32_t>(input - trace.inputs.data()))
                          : 0;
}

// One file may hold several ranks.
WorldSize world_size_of(Analyses& analyses) {
  WorldSize size = {.recorded = static_cast<uint32_t>(std::max(
                        analyses.trace.inputs.size(), analyses.collectives().participants.size()))};
  for (const Input& input : analyses.trace.inputs)
    size.all = std::max(size.all, input.world_size.value_or(0));
  return size;
}

std::vector<Rank> measure_ranks(Analyses& analyses) {
  const timeline::Trace& trace = analyses.trace;
  std::vector<Rank> ranks;
  const std::vector<RankWork> work = sum_work_by_input(analyses);
  for (const Input& input : trace.inputs) {
    const auto& [in_collectives, in_shared_collectives, launching_threads] = work[ranks.size()];
    // Helper threads wait all the time, so only those count that launch GPU work. If there are
    // none, the main thread of each process counts.
    HostWait host_wait;
    for (const TaskId tid : launching_threads.empty() ? input.pids : launching_threads) {
      const HostWait wait = communication_time(analyses, tid);
      host_wait = {std::max(host_wait.ns, wait.ns), std::max(host_wait.in_run_ns, wait.in_run_ns)};
    }
    ranks.push_back({.rank = input.rank.value_or(static_cast<uint32_t>(ranks.size())),
                     .input = ranks.size(),
                     .host = input.host,
                     .file = input.file,
                     .host_wait = host_wait.ns,
                     .collective = in_collectives.ns(),
                     .has_thread_states = !trace.transitions.empty(),
                     .waited = std::max(host_wait.in_run_ns, in_shared_collectives.ns())});
  }
  return ranks;
}

std::vector<Rank> compare_ranks(Analyses& analyses) {
  if (analyses.trace.inputs.size() < 2) return {};
  std::vector<Rank> ranks = measure_ranks(analyses);
  sort_rows(ranks, [](const Rank& a, const Rank& b) { return a.waited < b.waited; });
  ranks[0].is_straggler =
      is_clear_straggler(ranks[0].waited, ranks[1].waited, analyses.selection.extent());
  sort_rows(ranks, [](const Rank& a, const Rank& b) { return a.rank < b.rank; });
  return ranks;
}

}  // namespace weave::analysis
