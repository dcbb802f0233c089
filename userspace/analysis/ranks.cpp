#include "analysis/ranks.h"

#include <algorithm>
#include <set>
#include <span>

#include "analysis/coverage.h"
#include "analysis/gpu.h"
#include "analysis/name_filter.h"
#include "analysis/own_code.h"
#include "analysis/selection.h"
#include "analysis/sort_rows.h"
#include "analysis/threads.h"

namespace weave::analysis {
namespace {

using timeline::GpuSlice;
using timeline::Input;
using timeline::TaskId;

// What one rank's GPU work shows.
struct RankWork {
  Coverage in_collectives;
  std::set<TaskId> launching_threads;
};

// The result has an entry for each input.
std::vector<RankWork> sum_work_by_input(const timeline::Trace& trace, const Selection& selection) {
  std::vector<RankWork> work(trace.inputs.size());
  NameFilter collectives(trace.names, is_collective);
  for (const GpuSlice& slice : trace.gpu_slices) {
    const bool is_collective = collectives.accepts(trace.name_of(slice));
    if (!is_collective && trace.transitions.empty()) continue;
    const Input* input = trace.input_of(slice.pid);
    if (input == nullptr) continue;
    RankWork& rank = work[static_cast<size_t>(input - trace.inputs.data())];
    if (is_collective) rank.in_collectives.add(slice, selection);
    if (const timeline::ThreadSlice* launch = trace.launch_of(slice))
      rank.launching_threads.insert(launch->tid);
  }
  return work;
}

// How long the thread waited for the network or was inside a communication library. MPI may spin
// rather than sleep, so the thread's state alone does not show that it was waiting.
uint64_t communication_time(const timeline::Trace& trace, TaskId tid, const Selection& selection,
                            Threads& threads, OwnCode& own_code) {
  const std::span<const timeline::SchedTransition> transitions =
      timeline::equal_range_by(trace.transitions, tid, &timeline::SchedTransition::tid);
  if (transitions.empty()) return 0;

  // The thread's life is split a second at a time, so that the list of slices stays short.
  constexpr uint64_t kStrideNs = 1'000'000'000;
  const uint64_t end = transitions.back().time;
  uint64_t ns = 0;
  std::vector<IdleSlice> slices;
  for (uint64_t start = transitions.front().time; start < end; start += kStrideNs) {
    slices.clear();
    selection.clip(start, std::min(start + kStrideNs, end),
                   [&](Interval part) { threads.split(tid, part, slices); });
    for (const IdleSlice& slice : slices) {
      if (slice.cause == Cause::kNetworkWait || own_code.is_communication(slice.stack))
        ns += slice.end - slice.start + slice.spare_sample_ns;
    }
  }
  return ns;
}

// The rank that waited least is a straggler only if its lead over the runner-up is clear of noise.
// The runner-up must have waited for more than 5 % of the run. The lead must be more than 5 % of
// the run, or more than a quarter of the runner-up's wait.
bool is_clear_straggler(const Rank& least, const Rank& runner_up, Interval run) {
  const uint64_t noise_ns = (run.end - run.start) / 20;
  const uint64_t lead_ns = runner_up.waited() - least.waited();
  return runner_up.waited() > noise_ns && lead_ns > std::min(noise_ns, runner_up.waited() / 4);
}

}  // namespace

std::vector<Rank> measure_ranks(const timeline::Trace& trace, const Selection& selection,
                                Threads& threads, OwnCode& own_code) {
  std::vector<Rank> ranks;
  const std::vector<RankWork> work = sum_work_by_input(trace, selection);
  for (const Input& input : trace.inputs) {
    const auto& [in_collectives, launching_threads] = work[ranks.size()];
    // Helper threads wait all the time, so only those count that launch GPU work. If there are
    // none, the main thread of each process counts.
    uint64_t host_wait = 0;
    for (const TaskId tid : launching_threads.empty() ? input.pids : launching_threads)
      host_wait = std::max(host_wait, communication_time(trace, tid, selection, threads, own_code));
    ranks.push_back({.rank = input.rank.value_or(static_cast<uint32_t>(ranks.size())),
                     .host = input.host,
                     .file = input.file,
                     .host_wait = host_wait,
                     .collective = in_collectives.ns()});
  }
  return ranks;
}

std::vector<Rank> compare_ranks(const timeline::Trace& trace, const Selection& selection,
                                Threads& threads, OwnCode& own_code) {
  if (trace.inputs.size() < 2) return {};
  std::vector<Rank> ranks = measure_ranks(trace, selection, threads, own_code);
  sort_rows(ranks, [](const Rank& a, const Rank& b) { return a.waited() < b.waited(); });
  ranks[0].is_straggler = is_clear_straggler(ranks[0], ranks[1], selection.extent());
  sort_rows(ranks, [](const Rank& a, const Rank& b) { return a.rank < b.rank; });
  return ranks;
}

}  // namespace weave::analysis
