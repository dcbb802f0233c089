#include "analysis/idle.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "analysis/gaps.h"
#include "analysis/threads.h"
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
// form a pool, in which the few runs that got a sample speak for those that got none.
struct ShortRuns {
  uint64_t unsampled_ns = 0;
  std::map<StackId, uint64_t> spare_sample_ns;  // By the stack that was sampled.
};

class IdleSummer {
 public:
  explicit IdleSummer(Threads& threads) : threads_(threads) {}

  void add_slice(const IdleGap& gap, const IdleSlice& slice);
  IdleTotals finish();

 private:
  uint32_t add_total(const IdleTotal& total);
  void add_waker(uint32_t wait, const IdleSlice& slice);
  void share_out(uint32_t device, StackId launch_stack, const ShortRuns& runs);

  Threads& threads_;
  IdleTotals totals_;
  // These locate each total in `totals_.idle`. The causes alternate within a gap, so with one map
  // for each cause, a look-up mostly repeats that map's latest one.
  std::array<FlatMap<uint32_t>, std::size(kCauses)> index_plus_one_;
  FlatMap<ShortRuns> short_runs_;  // The keys are a device and a launching stack.
  std::map<WakerTotal::Key, uint64_t> waker_ns_;
  std::vector<IdleSlice> waker_slices_;  // add_waker() reuses this.
};

void IdleSummer::add_slice(const IdleGap& gap, const IdleSlice& slice) {
  const uint64_t ns = slice.end - slice.start;
  const bool has_stack = slice.stack != kNoStack;
  if (slice.spare_sample_ns != 0) {
    ShortRuns& runs = short_runs_[{gap.device, gap.launch_stack}];
    runs.spare_sample_ns[slice.stack] += slice.spare_sample_ns;
  }
  if (slice.cause == Cause::kHostCompute && !has_stack) {
    short_runs_[{gap.device, gap.launch_stack}].unsampled_ns += ns;
    return;
  }
  // A preemption records no stack. If no sample was near it either, the launch is the best guide.
  const bool takes_launch_stack = slice.cause == Cause::kCpuStarved && !has_stack;
  const uint32_t index = add_total({.device = gap.device,
                                    .cause = slice.cause,
                                    .missing = slice.missing,
                                    .stack = takes_launch_stack ? gap.launch_stack : slice.stack,
                                    .call = slice.call,
                                    .ns = ns});
  if (slice.waker_tid != 0) add_waker(index, slice);
}

// Returns the index of the total that the time was added to.
uint32_t IdleSummer::add_total(const IdleTotal& total) {
  const uint64_t device_and_reason =
      uint64_t{total.device} << 8 | static_cast<uint64_t>(total.missing);
  const uint64_t stack_and_call = uint64_t{total.stack} << 32 | total.call;
  uint32_t& index_plus_one =
      index_plus_one_[static_cast<size_t>(total.cause)][{device_and_reason, stack_and_call}];
  if (index_plus_one == 0) {
    totals_.idle.push_back(total);
    index_plus_one = static_cast<uint32_t>(totals_.idle.size());
  } else {
    totals_.idle[index_plus_one - 1].ns += total.ns;
  }
  return index_plus_one - 1;
}

// The waker's time is split by the same rules as the launching thread's. It has no launch to fall
// back on, so a run without a sample takes the stack of the nearest sample outside the run.
void IdleSummer::add_waker(uint32_t wait, const IdleSlice& slice) {
  waker_slices_.clear();
  threads_.split(slice.waker_tid, {slice.start, slice.end}, waker_slices_);
  for (const IdleSlice& activity : waker_slices_) {
    const bool is_awake =
        activity.cause == Cause::kHostCompute || activity.cause == Cause::kCpuStarved;
    const StackId stack = activity.stack == kNoStack && is_awake
                              ? threads_.stack_near(slice.waker_tid, activity.start)
                              : activity.stack;
    const WakerTotal::Key key = {.wait = wait,
                                 .pid = slice.waker_pid,
                                 .tid = slice.waker_tid,
                                 .cause = activity.cause,
                                 .stack = stack};
    waker_ns_[key] += activity.end - activity.start;
  }
}

// Divides a pool's unsampled time among its sampled stacks, in proportion to their spare time. What
// the samples cannot account for goes to the stack that made the launch.
void IdleSummer::share_out(uint32_t device, StackId launch_stack, const ShortRuns& runs) {
  uint64_t all_spare_ns = 0;
  for (const auto& [stack, spare_ns] : runs.spare_sample_ns) all_spare_ns += spare_ns;
  const long double shared_ns = std::min(runs.unsampled_ns, kMaxSampleStretch * all_spare_ns);

  uint64_t left_ns = runs.unsampled_ns;
  for (const auto& [stack, spare_ns] : runs.spare_sample_ns) {
    // Shares are rounded up, so that rounding leaves no stray nanoseconds for the launching stack.
    const auto share_ns = static_cast<uint64_t>(shared_ns * spare_ns / all_spare_ns + 1);
    const uint64_t ns = std::min(left_ns, share_ns);
    left_ns -= ns;
    add_total({.device = device, .cause = Cause::kHostCompute, .stack = stack, .ns = ns});
  }
  if (left_ns > 0)
    add_total(
        {.device = device, .cause = Cause::kHostCompute, .stack = launch_stack, .ns = left_ns});
}

IdleTotals IdleSummer::finish() {
  for (const auto& [key, runs] : short_runs_.entries()) {
    const auto [device, launch_stack] = key;
    share_out(static_cast<uint32_t>(device), static_cast<StackId>(launch_stack), runs);
  }
  totals_.wakers.reserve(waker_ns_.size());
  for (const auto& [key, ns] : waker_ns_) totals_.wakers.push_back({key, ns});
  return std::move(totals_);
}

}  // namespace

IdleTotals sum_idle_time(Gaps& gaps) {
  Progress::begin("finding idle causes");
  IdleSummer summer(gaps.threads());
  gaps.for_each([&](const IdleGap& gap) {
    for (const IdleSlice& slice : gap.slices) summer.add_slice(gap, slice);
  });
  return summer.finish();
}

}  // namespace weave::analysis
