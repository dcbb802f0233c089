#include "analysis/ranks.h"

#include "analysis/gpu.h"

namespace weave::analysis {
namespace {

// Less of a lead than this share of the run is noise.
constexpr uint64_t kNoise = 20;

// MPI spins or sleeps, and either way a stack shows it. Helper threads wait all the time, so only
// those count that launch work, or else the main ones.
uint64_t host_wait(const timeline::Trace& trace, const timeline::Input& input,
                   const Selection& selection, Threads& threads, OwnCode& code) {
  std::set<uint32_t> tids;
  for (const timeline::Work& work : trace.works) {
    const timeline::Span* launch = input.pids.contains(work.pid) ? trace.launch_of(work) : nullptr;
    if (launch != nullptr) tids.insert(launch->tid);
  }
  uint64_t longest = 0;
  std::vector<Piece> pieces;
  for (const uint32_t tid : tids.empty() ? input.pids : tids) {
    constexpr uint64_t kStrideNs = 1'000'000'000;  // Bounds the list.
    uint64_t sum = 0;
    const auto own = timeline::part_with(trace.switches, tid, &timeline::Moment::tid);
    for (uint64_t at = own.empty() ? 0 : own.front().time; !own.empty() && at < own.back().time;
         at += kStrideNs) {
      pieces.clear();
      selection.clip(at, std::min(at + kStrideNs, own.back().time),
                     [&](Interval part) { threads.split(tid, part, pieces); });
      for (const Piece& piece : pieces) {
        if (piece.cause == Cause::kNetworkWait || code.is_communication(piece.stack))
          sum += piece.end - piece.start + piece.stands_for;
      }
    }
    longest = std::max(longest, sum);
  }
  return longest;
}

}  // namespace

std::vector<Rank> compare_ranks(const timeline::Trace& trace, const Selection& selection,
                                Threads& threads, OwnCode& code) {
  std::vector<Rank> ranks;
  if (trace.inputs.size() < 2) return ranks;
  std::map<uint32_t, bool> collective;
  for (const timeline::Input& input : trace.inputs) {
    Coverage in_collectives;
    for (const timeline::Work& work : trace.works) {
      if (!input.pids.contains(work.pid)) continue;
      const auto [entry, is_new] = collective.try_emplace(trace.name_of(work));
      if (is_new) entry->second = is_collective(trace.names.text(entry->first));
      if (entry->second) in_collectives.add(work.start, work.end, selection);
    }
    ranks.push_back({input.rank.value_or(static_cast<uint32_t>(ranks.size())), input.host,
                     input.file, host_wait(trace, input, selection, threads, code),
                     in_collectives.covered});
  }
  std::ranges::stable_sort(ranks, {}, &Rank::waited);
  const Interval run = selection.extent();
  ranks[0].is_straggler = ranks[1].waited() - ranks[0].waited() >
                              std::min((run.end - run.start) / kNoise, ranks[1].waited() / 4) &&
                          ranks[1].waited() > (run.end - run.start) / kNoise;
  std::ranges::stable_sort(ranks, {}, &Rank::rank);
  return ranks;
}

}  // namespace weave::analysis
