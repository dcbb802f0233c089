#include "analysis/owners.h"

#include <map>
#include <span>

#include "analysis/analyses.h"
#include "analysis/host_timeline.h"
#include "analysis/range_names.h"
#include "analysis/sort_rows.h"
#include "base/flat_map.h"
#include "base/spill_sorter.h"
#include "base/step_names.h"

namespace weave::analysis {
namespace {

using timeline::GpuSlice;
using timeline::ThreadSlice;

struct Launched {
  uint64_t time, gpu_ns;
  timeline::TaskId tid;
  bool is_by_helper;  // Another thread launched it, on this one's behalf.

  bool operator<(const Launched& other) const {
    return tid != other.tid ? tid < other.tid : time < other.time;
  }
};

// Goes through the owners and the launches together, since both are sorted by thread and time.
class OwnerSummer {
 public:
  OwnerSummer(const timeline::Trace& trace, const Selection& selection)
      : trace_(trace), selection_(selection) {}

  std::vector<Owner> sum(std::span<const ThreadSlice> owners, std::span<const Launched> launches,
                         bool with_helpers) {
    auto owner = owners.begin();
    for (const Launched& launch : launches) {
      if (launch.is_by_helper && !with_helpers) continue;
      for (; owner != owners.end() && !(launch < Launched{owner->start, 0, owner->tid, false});
           ++owner)
        open(*owner);
      close_until(launch.tid, launch.time);
      if (open_.empty()) continue;
      open_.back().gpu_ns += launch.gpu_ns;
      row_of(*open_.back().slice).owner.own_gpu_ns += launch.gpu_ns;
    }
    for (; owner != owners.end(); ++owner) open(*owner);
    while (!open_.empty()) close_innermost();

    std::vector<Owner> result;
    for (const auto& [key, row] : rows_.entries()) {
      if (row.owner.count == 0 && row.owner.gpu_ns == 0) continue;
      result.push_back(row.owner);
      result.back().name = trace_.names.text(static_cast<uint32_t>(key.first));
    }
    return result;
  }

 private:
  struct Row {
    Owner owner;
    uint32_t open_count = 0;
  };
  struct Open {
    const ThreadSlice* slice;
    uint64_t gpu_ns = 0;
  };

  Row& row_of(const ThreadSlice& slice) { return rows_[{slice.name, 0}]; }

  void open(const ThreadSlice& slice) {
    close_until(slice.tid, slice.start);
    open_.push_back({&slice});
    Row& row = row_of(slice);
    if (selection_.has(slice)) {
      ++row.owner.count;
      if (row.open_count == 0) row.owner.host_ns += slice.end - slice.start;
    }
    ++row.open_count;
  }

  void close_until(timeline::TaskId tid, uint64_t time) {
    while (!open_.empty() && (open_.back().slice->tid != tid || open_.back().slice->end <= time))
      close_innermost();
  }

  void close_innermost() {
    const Open closed = open_.back();
    open_.pop_back();
    Row& row = row_of(*closed.slice);
    if (--row.open_count == 0) row.owner.gpu_ns += closed.gpu_ns;
    if (!open_.empty()) open_.back().gpu_ns += closed.gpu_ns;
  }

  const timeline::Trace& trace_;
  const Selection& selection_;
  FlatMap<Row> rows_;
  std::vector<Open> open_;
};

std::vector<LaunchSite> merge_by_place(const FlatMap<LaunchSite>& by_frame,
                                       const timeline::Trace& trace) {
  std::map<Place, LaunchSite> by_place;
  for (const auto& [key, sums] : by_frame.entries()) {
    LaunchSite& site = by_place[Place::of(trace.stacks.frames()[key.first])];
    site.count += sums.count;
    site.host_ns += sums.host_ns;
    site.gpu_ns += sums.gpu_ns;
  }
  std::vector<LaunchSite> sites;
  for (auto& [place, site] : by_place) {
    static_cast<Place&>(site) = place;
    sites.push_back(std::move(site));
  }
  sort_rows(sites, [](const LaunchSite& a, const LaunchSite& b) { return a.gpu_ns > b.gpu_ns; });
  return sites;
}

}  // namespace

// Autograd's thread launches the backward pass while the main thread waits in a range. So the work
// of a thread that is in no range of the program's also counts for those of the main thread.
Owners sum_by_owner(Analyses& analyses) {
  const timeline::Trace& trace = analyses.trace;
  const bool has_owners =
      !trace.ranges.empty() || !trace.operators.empty() || !trace.modules.empty();
  if (!has_owners && trace.stacks.size() <= 1) return {};
  const auto is_in_own_range = [&](const ThreadSlice& call) {
    const uint32_t range = analyses.host_timeline().range_names().at(call.tid, call.start);
    return range != kNoName && !is_range_of_a_library(trace.names.text(range));
  };

  SpillSorter<Launched> launches;
  FlatMap<LaunchSite> by_frame;
  const ThreadSlice* previous_call = nullptr;
  for (const GpuSlice& slice : trace.gpu_slices) {
    const ThreadSlice* call = analyses.selection.has(slice) ? trace.launch_of(slice) : nullptr;
    if (call == nullptr) continue;
    const uint64_t ns = slice.end - slice.start;
    if (has_owners) launches.add({call->start, ns, call->tid, false});
    if (call->tid != call->pid && !trace.ranges.empty() && !is_in_own_range(*call))
      launches.add({call->start, ns, call->pid, true});

    const uint32_t frame = analyses.code.where(analyses.gaps.stack_of(call));
    if (frame == kNoFrame || trace.stacks.frames()[frame].file == symbols::kOperatorFile) continue;
    LaunchSite& site = by_frame[{frame, 0}];
    ++site.count;
    site.gpu_ns += ns;
    // One call launches all the nodes of a graph.
    if (std::exchange(previous_call, call) != call) site.host_ns += call->end - call->start;
  }

  const std::span<const Launched> sorted = launches.sorted();
  const auto sum = [&](std::span<const ThreadSlice> slices, bool with_helpers,
                       uint64_t Owner::*key) {
    if (slices.empty()) return std::vector<Owner>();
    std::vector<Owner> owners =
        OwnerSummer(trace, analyses.selection).sum(slices, sorted, with_helpers);
    sort_rows(owners, [key](const Owner& a, const Owner& b) {
      return a.*key != b.*key ? a.*key > b.*key : a.host_ns > b.host_ns;
    });
    return owners;
  };
  return {.ranges = sum(trace.ranges, true, &Owner::gpu_ns),
          .operators = sum(trace.operators, false, &Owner::own_gpu_ns),
          .modules = sum(trace.modules, false, &Owner::gpu_ns),
          .lines = merge_by_place(by_frame, trace)};
}

}  // namespace weave::analysis
