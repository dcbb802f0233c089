#include "analysis/kernel_pattern.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "analysis/call_roles.h"
#include "analysis/name_filter.h"
#include "analysis/name_match.h"
#include "analysis/ranks.h"
#include "analysis/selection.h"
#include "base/flat_map.h"

namespace weave::analysis {
namespace {

using timeline::GpuSlice;

// The operations of one kind.
struct Kind {
  const GpuSlice* first = nullptr;
  uint64_t count = 0;
  uint64_t first_position = 0, last_position = 0;  // Among the operations of its queue.
  uint64_t last_period = 0;
  uint64_t steady_count = 0;  // How many periods were about as long as the one before.

  void add(const GpuSlice& slice, uint64_t position) {
    if (count++ == 0) {
      first = &slice;
      first_position = position;
    } else {
      const uint64_t period = position - last_position;
      const uint64_t change = std::max(period, last_period) - std::min(period, last_period);
      if (10 * change <= period) ++steady_count;
      last_period = period;
    }
    last_position = position;
  }

  // One odd step makes two periods differ from the one before.
  bool is_regular() const { return count >= 3 && 5 * steady_count >= 3 * (count - 2); }
  // The number of operations in its periods, with the last one taken to be like the others.
  uint64_t covered() const { return last_position - first_position + last_period; }
};

// The work of one process on one GPU: that of the first rank.
class Work {
 public:
  Work(const timeline::Trace& trace, const Selection& selection, const CallRoles& roles)
      : trace_(trace), selection_(selection), roles_(roles) {
    if (trace.slot_pids.size() == 1) {
      device_slot_ = 0;
      return;
    }
    FlatMap<uint64_t> counts;
    for (const GpuSlice& slice : trace.gpu_slices) {
      if (selection.has_owner(slice)) ++counts[{slice.device_slot, 0}];
    }
    std::pair<int64_t, uint64_t> best = {INT64_MIN, 0};
    for (const auto& [key, count] : counts.entries()) {
      const int64_t rank = rank_of(trace, trace.slot_pids[key.first]);
      if (std::pair(-rank, count) <= best) continue;
      best = {-rank, count};
      device_slot_ = static_cast<uint32_t>(key.first);
    }
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const GpuSlice& slice : trace_.gpu_slices) {
      if (slice.device_slot == device_slot_ && selection_.has(slice)) visit(slice);
    }
  }

  // A loop that launches one kernel from one line has no period but that of its waits.
  FlatMap<Kind>::Key key_of(const GpuSlice& slice, bool with_waits) const {
    const bool needs_call = with_waits || trace_.slot_stacks.size() > 1;
    const timeline::ThreadSlice* call = needs_call ? trace_.launch_of(slice) : nullptr;
    const uint64_t stack = call != nullptr ? trace_.stack_of(*call) : timeline::kNoStack;
    const bool follows_wait = with_waits && call != nullptr && roles_.of(*call).follows_wait;
    return {uint64_t{trace_.name_of(slice)} << 32 | slice.queue, stack << 1 | follows_wait};
  }

  // The host prepares a step's work before it starts, so a step begins when earlier work has ended.
  // `length` is the number of operations in a step on the first one's queue, or 0 if unknown.
  template <class BeginsStep>
  StepTimes steps(BeginsStep begins_step, uint64_t length) const {
    StepTimes steps = {.name = {}, .source = StepSource::kKernel, .times = {}};
    uint64_t busy_until = 0, position = 0;
    uint32_t queue = 0;
    for_each([&](const GpuSlice& slice) {
      if (begins_step(slice)) {
        uint64_t start = slice.start;
        if (steps.times.empty()) {
          steps.name = trace_.names.text(trace_.name_of(slice));
          steps.pid = slice.pid;
          queue = slice.queue;
        } else {
          const uint64_t end = std::clamp(busy_until, steps.times.back().start, slice.start);
          steps.times.back().end = end;
          if (selection_.overlap(end, slice.start) == slice.start - end) start = end;
        }
        steps.times.push_back({start, slice.end});
        position = 0;
      }
      busy_until = std::max(busy_until, slice.end);
      if (!steps.times.empty() && (length == 0 || position < length))
        steps.times.back().end = busy_until;
      if (slice.queue == queue) ++position;
    });
    // The recording may have ended in the middle of a step.
    if (!steps.times.empty() && 10 * position < 9 * length) steps.times.pop_back();
    steps.tid = roles_.main_launcher_of(steps.pid);
    return steps;
  }

 private:
  const timeline::Trace& trace_;
  const Selection& selection_;
  const CallRoles& roles_;
  std::optional<uint32_t> device_slot_;
};

struct Anchor {
  FlatMap<Kind>::Key key;
  Kind kind;
  bool with_waits;
};

// Returns the kind that begins each step. Only the queue with the most kernels is looked at.
std::optional<Anchor> find_anchor(const Work& work, bool with_waits) {
  FlatMap<Kind> kinds;
  struct Counts {
    uint64_t kernels = 0, operations = 0;
  };
  FlatMap<Counts> by_queue;
  work.for_each([&](const GpuSlice& slice) {
    Counts& counts = by_queue[{slice.queue, 0}];
    if (slice.kind == timeline::OperationKind::kKernel) ++counts.kernels;
    kinds[work.key_of(slice, with_waits)].add(slice, counts.operations++);
  });
  std::tuple<uint64_t, uint64_t, uint64_t> busiest;
  for (const auto& [key, counts] : by_queue.entries())
    busiest = std::max(busiest, std::tuple(counts.kernels, counts.operations, key.first));
  const auto [kernels, operations, queue] = busiest;

  // Kinds are in order of first use, so of those with the step's period, the loop's first wins. A
  // few repeats may be an outer loop, such as of epochs, and count only if nothing repeats more.
  constexpr uint64_t kManyRepeats = 5;
  std::optional<Anchor> best;
  for (const auto& [key, kind] : kinds.entries()) {
    if (kind.first->queue != queue || !kind.is_regular() || 2 * kind.covered() < operations)
      continue;
    const bool is_many = kind.count >= kManyRepeats;
    const bool best_is_many = best && best->kind.count >= kManyRepeats;
    const bool is_longer = best && 2 * best->kind.count >= 3 * kind.count;
    if (!best || (is_many != best_is_many ? is_many : is_longer)) best = {key, kind, with_waits};
  }
  return best;
}

// A loop of the set-up, such as one that copies the weights, is not the job's main loop.
bool holds_much_of_the_kernels(const Work& work, const StepTimes& steps) {
  if (steps.times.empty()) return false;
  uint64_t all_ns = 0, inside_ns = 0;
  work.for_each([&](const GpuSlice& slice) {
    if (slice.kind != timeline::OperationKind::kKernel) return;
    all_ns += slice.end - slice.start;
    if (slice.start >= steps.times.front().start && slice.start < steps.times.back().end)
      inside_ns += slice.end - slice.start;
  });
  return 4 * inside_ns >= all_ns;
}

}  // namespace

StepTimes steps_from_pattern(const timeline::Trace& trace, const Selection& selection,
                             const CallRoles& roles) {
  const Work work(trace, selection, roles);
  std::optional<Anchor> anchor = find_anchor(work, false);
  if ((!anchor || anchor->kind.last_period == 1) && roles.wait_count > 0) {
    if (std::optional<Anchor> by_waits = find_anchor(work, true)) anchor = by_waits;
  }
  if (!anchor) return {};
  // The program's first launch follows no wait, but it begins a step all the same.
  const GpuSlice& first = *anchor->kind.first;
  const auto plain_key = work.key_of(first, false);
  bool has_begun = false;
  StepTimes steps = work.steps(
      [&](const GpuSlice& slice) {
        if (trace.name_of(slice) != trace.name_of(first)) return false;
        const bool begins = has_begun ? work.key_of(slice, anchor->with_waits) == anchor->key
                                      : work.key_of(slice, false) == plain_key;
        has_begun = has_begun || begins;
        return begins;
      },
      anchor->kind.last_period);
  return holds_much_of_the_kernels(work, steps) ? steps : StepTimes();
}

StepTimes steps_from_kernel(const timeline::Trace& trace, const Selection& selection,
                            const CallRoles& roles, const std::string& glob) {
  NameFilter names(trace.names, [&](const std::string& name) { return matches_name(glob, name); });
  return Work(trace, selection, roles)
      .steps([&](const GpuSlice& slice) { return names.accepts(trace.name_of(slice)); }, 0);
}

}  // namespace weave::analysis
