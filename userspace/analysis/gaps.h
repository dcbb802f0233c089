// Finds the gaps in which each GPU was idle, and splits them by cause.
//
// A gap is explained by the GPU slice that ends it, and by the call that launched that slice. Until
// the call returns, the GPU is waiting for the host, and the cause is whatever the launching thread
// was doing. After that, the slice is waiting for other work or for the runtime to start it.
//
// The time before a GPU's first work is a gap like any other. That after its last work is explained
// by what the thread that launched it did next. It ends where work was launched that never
// finished.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "analysis/dependencies.h"
#include "analysis/graph_runs.h"
#include "analysis/idle_slice.h"
#include "analysis/selection.h"
#include "analysis/slice_groups.h"
#include "timeline/trace.h"

namespace weave::analysis {

class OwnCode;
class RangeNames;
class Threads;
class WaitChains;

struct IdleGap {
  uint32_t device = 0;  // An index into Trace::devices.
  IdlePart part = IdlePart::kBetween;
  const timeline::ThreadSlice* launch = nullptr;  // It is null if the call was not recorded.
  StackId launch_stack = timeline::kNoStack;
  // These are in order, and fill the selected part of the gap. They last until the next gap.
  std::span<const IdleSlice> slices = {};
};

class Gaps {
 public:
  Gaps(const timeline::Trace& trace, const Selection& selection, OwnCode& own_code);
  // Makes a copy for another thread, which needs an OwnCode of its own.
  Gaps(const Gaps& other, OwnCode& own_code);
  ~Gaps();

  // Calls visit(gap) for each gap that has some selected time, in the order of their ends.
  template <class Visit>
  void for_each(Visit visit) {
    visit_gaps([&](auto add) { std::ranges::for_each(trace_.gpu_slices, add); }, {0, UINT64_MAX},
               visit);
  }
  // Visits the gaps that end within `ends`. This is quicker for many ranks, and keeps only the gaps
  // of each device in order.
  template <class Visit>
  void for_each_by_group(Interval ends, Visit visit) {
    visit_gaps([&](auto add) { SliceGroups(trace_).for_each(add); }, ends, visit);
  }

  // Does the same for the time before each GPU's first work and after its last. A recording without
  // any GPU work is all one such gap, of the main thread of Trace::first_polled_process.
  void for_each_edge(const std::function<void(const IdleGap&)>& visit);

  // The stack from which the call was made. It is kNoStack if that is unknown or `launch` is null.
  StackId stack_of(const timeline::ThreadSlice* launch);
  Threads& threads() { return *threads_; }
  WaitChains& chains() { return *chains_; }

 private:
  // A time in which records were lost or the recording was paused. A thread's state cannot be
  // trusted there, because its switches may be missing.
  struct Outage {
    Interval time;
    MissingData missing;
  };

  template <class ForEachSlice, class Visit>
  void visit_gaps(ForEachSlice for_each_slice, Interval ends, Visit visit) {
    // For each device, the slice that ends last of those that have started.
    std::vector<const timeline::GpuSlice*> latest(trace_.devices.size());
    GraphRuns graphs(trace_);
    dependencies_.restart();
    for_each_slice([&](const timeline::GpuSlice& slice) {
      if (slice.start >= ends.end) return;
      // A selected GPU may wait for one that is not selected.
      if (!selection_.has_owner(slice)) {
        dependencies_.add(slice);
        return;
      }
      const bool is_later_node = graphs.is_later_node(slice);
      const timeline::GpuSlice*& previous = latest[trace_.device_of(slice)];
      if (previous != nullptr && previous->end < slice.start && slice.start >= ends.start) {
        const IdleGap gap = explain({previous->end, slice.start}, slice, is_later_node, latest);
        if (!gap.slices.empty()) visit(gap);
      }
      if (previous == nullptr || previous->end < slice.end) previous = &slice;
      dependencies_.add(slice);
    });
  }

  void find_outages();

  IdleGap explain(Interval gap, const timeline::GpuSlice& next, bool is_later_node,
                  std::span<const timeline::GpuSlice* const> latest);
  IdleGap explain_tail(Interval time, const timeline::GpuSlice& last);
  Interval extent_of_input(timeline::TaskId pid) const;
  uint64_t end_of_tail(const timeline::GpuSlice& last) const;
  void add_host_time(timeline::TaskId pid, timeline::TaskId tid, Interval time);
  void name_by_ranges(const timeline::ThreadSlice* launch, StackId launch_stack);
  std::span<const Outage> outages_from(uint64_t time) const;
  MissingData why_no_launch(Interval gap) const;

  const timeline::Trace& trace_;
  const Selection& selection_;
  OwnCode& own_code_;
  std::unique_ptr<Threads> threads_;
  std::unique_ptr<WaitChains> chains_;
  std::unique_ptr<RangeNames> range_names_;  // It is made when it is first needed.
  Dependencies dependencies_;
  std::vector<Outage> outages_;     // They are in order, and do not overlap.
  std::vector<IdleSlice> slices_;   // The slices of the current gap.
  std::vector<IdleSlice> unnamed_;  // name_by_ranges() reuses this.
};

}  // namespace weave::analysis
