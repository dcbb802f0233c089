#include "analysis/idle.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "analysis/gaps.h"
#include "analysis/own_code.h"
#include "analysis/threads.h"
#include "analysis/wait_chains.h"
#include "base/background.h"
#include "base/flat_map.h"
#include "base/progress.h"

namespace weave::analysis {
namespace {

using timeline::kNoStack;

// Samples may account for at most this many times the time that they stand for. It keeps one stray
// sample from claiming all the short runs.
constexpr uint64_t kMaxSampleStretch = 3;

// A launch loop computes in runs that are much shorter than the sampling period, so most of them
// get no sample. The runs before launches from the same stack probably do the same work. So they
// form a pool, in which the few runs that got a sample speak for those that got none. Short API
// calls that have no stack of their own are pooled in the same way, by their name.
struct ShortRuns {
  uint32_t device = 0;
  IdlePart part = IdlePart::kBetween;
  StackId launch_stack = kNoStack;
  uint32_t call = kNoName;
  uint64_t unsampled_ns = 0;
  std::map<StackId, uint64_t> spare_sample_ns;  // By the stack that was sampled.
};

class IdleSummer {
 public:
  IdleSummer(const timeline::Trace& trace, Gaps& gaps)
      : trace_(trace), threads_(gaps.threads()), chains_(gaps.chains()) {}

  void add_slice(const IdleGap& gap, const IdleSlice& slice);
  void add_gap(const IdleGap& gap) {
    for (const IdleSlice& slice : gap.slices) add_slice(gap, slice);
  }
  void add_gaps(Gaps& gaps, Interval ends) {
    gaps.for_each_by_group(ends, [&](const IdleGap& gap) { add_gap(gap); });
  }
  void merge(const IdleSummer& later);
  IdleTotals finish();

 private:
  ShortRuns& pool_of(const IdleGap& gap, const IdleSlice& slice);
  uint32_t add_total(const IdleTotal& total);
  void add_blockers(uint32_t wait, const IdleSlice& slice);
  void add_rival(uint32_t wait, const IdleSlice& slice);
  void share_out(const ShortRuns& runs);

  const timeline::Trace& trace_;
  Threads& threads_;
  WaitChains& chains_;
  IdleTotals totals_;
  // These locate each total in `totals_.idle`. The causes alternate within a gap, so with one map
  // for each cause, a look-up mostly repeats that map's latest one.
  std::array<FlatMap<uint32_t>, std::size(kCauses)> index_plus_one_;
  FlatMap<ShortRuns> short_runs_;
  std::map<BlockerTotal::Key, uint64_t> blocker_ns_;
};

ShortRuns& IdleSummer::pool_of(const IdleGap& gap, const IdleSlice& slice) {
  const StackId launch_stack = slice.call == kNoName ? gap.launch_stack : kNoStack;
  ShortRuns& runs = short_runs_[{uint64_t{gap.device} << 8 | static_cast<uint64_t>(gap.part),
                                 uint64_t{slice.call} << 32 | launch_stack}];
  runs.device = gap.device;
  runs.part = gap.part;
  runs.launch_stack = launch_stack;
  runs.call = slice.call;
  return runs;
}

void IdleSummer::add_slice(const IdleGap& gap, const IdleSlice& slice) {
  const uint64_t ns = slice.end - slice.start;
  const bool has_place = slice.stack != kNoStack || slice.range != kNoName;
  if (slice.spare_sample_ns != 0)
    pool_of(gap, slice).spare_sample_ns[slice.stack] += slice.spare_sample_ns;
  if ((slice.cause == Cause::kHostCompute || slice.cause == Cause::kApiCall) && !has_place) {
    pool_of(gap, slice).unsampled_ns += ns;
    return;
  }
  // A preemption records no stack. If no sample was near it either, the launch is the best guide.
  const bool takes_launch_stack = slice.cause == Cause::kCpuStarved && !has_place;
  const uint32_t index = add_total({.device = gap.device,
                                    .part = gap.part,
                                    .cause = slice.cause,
                                    .missing = slice.missing,
                                    .stack = takes_launch_stack ? gap.launch_stack : slice.stack,
                                    .call = slice.call,
                                    .range = slice.range,
                                    .ns = ns});
  if (slice.waker_tid != 0 && slice.missing != MissingData::kNoThread) add_blockers(index, slice);
  if (slice.rival != 0) add_rival(index, slice);
}

// Returns the index of the total that the time was added to.
[[gnu::always_inline]] inline uint32_t IdleSummer::add_total(const IdleTotal& total) {
  const uint64_t first_key = uint64_t{total.range} << 32 | total.device << 8 |
                             static_cast<uint32_t>(total.part) << 6 |
                             static_cast<uint32_t>(total.missing);
  const uint64_t second_key = uint64_t{total.stack} << 32 | total.call;
  uint32_t& index_plus_one =
      index_plus_one_[static_cast<size_t>(total.cause)][{first_key, second_key}];
  if (index_plus_one == 0) {
    totals_.idle.push_back(total);
    index_plus_one = static_cast<uint32_t>(totals_.idle.size());
  } else {
    totals_.idle[index_plus_one - 1].ns += total.ns;
  }
  return index_plus_one - 1;
}

void IdleSummer::add_blockers(uint32_t wait, const IdleSlice& slice) {
  chains_.follow(slice, [&](timeline::TaskId pid, const IdleSlice& activity) {
    blocker_ns_[{.wait = wait,
                 .pid = pid,
                 .tid = activity.tid,
                 .cause = activity.cause,
                 .stack = activity.stack}] += activity.end - activity.start;
  });
}

// Only a rival that belongs to the job has samples, and so a stack.
void IdleSummer::add_rival(uint32_t wait, const IdleSlice& slice) {
  const timeline::Rival& rival = trace_.rivals[slice.rival];
  const StackId stack = threads_.stack_near(rival.tid, {slice.start, slice.end});
  blocker_ns_[{.wait = wait,
               .pid = rival.pid,
               .tid = rival.tid,
               .cause = threads_.cause_of_computing(stack),
               .stack = rival.tid != 0 ? stack : kNoStack,
               .rival = slice.rival}] += slice.end - slice.start;
}

// Divides a pool's unsampled time among its sampled stacks, in proportion to their spare time. What
// the samples cannot account for goes to the stack that made the launch.
void IdleSummer::share_out(const ShortRuns& runs) {
  const auto add = [&](StackId stack, uint64_t ns) {
    if (ns == 0) return;
    add_total({.device = runs.device,
               .part = runs.part,
               .cause = runs.call != kNoName ? Cause::kApiCall : threads_.cause_of_computing(stack),
               .stack = stack,
               .call = runs.call,
               .ns = ns});
  };
  uint64_t all_spare_ns = 0;
  for (const auto& [stack, spare_ns] : runs.spare_sample_ns) all_spare_ns += spare_ns;
  const long double shared_ns = std::min(runs.unsampled_ns, kMaxSampleStretch * all_spare_ns);

  uint64_t left_ns = runs.unsampled_ns;
  for (const auto& [stack, spare_ns] : runs.spare_sample_ns) {
    // Shares are rounded up, so that rounding leaves no stray nanoseconds for the launching stack.
    const auto share_ns = static_cast<uint64_t>(shared_ns * spare_ns / all_spare_ns + 1);
    const uint64_t ns = std::min(left_ns, share_ns);
    left_ns -= ns;
    add(stack, ns);
  }
  add(runs.launch_stack, left_ns);
}

void IdleSummer::merge(const IdleSummer& later) {
  std::vector<uint32_t> new_indexes;
  new_indexes.reserve(later.totals_.idle.size());
  for (const IdleTotal& total : later.totals_.idle) new_indexes.push_back(add_total(total));
  for (const auto& [key, ns] : later.blocker_ns_) {
    BlockerTotal::Key moved = key;
    moved.wait = new_indexes[key.wait];
    blocker_ns_[moved] += ns;
  }
  for (const auto& [key, theirs] : later.short_runs_.entries()) {
    ShortRuns& runs = short_runs_[key];
    const ShortRuns ours = std::exchange(runs, theirs);
    runs.unsampled_ns += ours.unsampled_ns;
    for (const auto& [stack, ns] : ours.spare_sample_ns) runs.spare_sample_ns[stack] += ns;
  }
}

IdleTotals IdleSummer::finish() {
  for (const auto& [key, runs] : short_runs_.entries()) share_out(runs);
  for (uint32_t index = 0; index < totals_.idle.size(); ++index)
    totals_.by_device.push_back({totals_.idle[index].device, totals_.idle[index].part, index});
  std::stable_sort(totals_.by_device.begin(), totals_.by_device.end());
  totals_.blockers.reserve(blocker_ns_.size());
  for (const auto& [key, ns] : blocker_ns_) totals_.blockers.push_back({key, ns});
  return std::move(totals_);
}

}  // namespace

// The later gaps are summed on another thread. It gets fewer, since on a small machine it shares
// its CPU with the report's other passes.
IdleTotals sum_idle_time(const timeline::Trace& trace, Gaps& gaps, const OwnCode& own_code) {
  Progress::begin("finding idle causes");
  const std::span<const timeline::GpuSlice> work = trace.gpu_slices;
  const uint64_t boundary = work.empty() ? 0 : work[work.size() * 3 / 5].start;
  OwnCode later_code(own_code);
  Gaps later_gaps(gaps, later_code);
  IdleSummer summer(trace, gaps), later_summer(trace, later_gaps);
  Background background;
  background.start([&] { later_summer.add_gaps(later_gaps, {boundary, UINT64_MAX}); });
  summer.add_gaps(gaps, {0, boundary});
  gaps.for_each_edge([&](const IdleGap& gap) { summer.add_gap(gap); });
  background.wait();
  summer.merge(later_summer);
  return summer.finish();
}

}  // namespace weave::analysis
