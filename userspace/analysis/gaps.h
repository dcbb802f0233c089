// Finds the gaps in which each GPU was idle, and splits them by cause.
//
// A gap is explained by the GPU slice that ends it, and by the call that launched that slice. Until
// the call returns, the GPU is waiting for the host, and the cause is whatever the launching thread
// was doing. After that, the slice is waiting for another GPU or for the runtime to start it.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "analysis/idle_slice.h"
#include "analysis/selection.h"
#include "timeline/trace.h"

namespace weave::analysis {

class Threads;

struct IdleGap {
  uint32_t device = 0;                            // An index into Trace::devices.
  const timeline::ThreadSlice* launch = nullptr;  // It is null if the call was not recorded.
  StackId launch_stack = timeline::kNoStack;
  // These are in order, and fill the selected part of the gap. They last until the next gap.
  std::span<const IdleSlice> slices = {};
};

class Gaps {
 public:
  Gaps(const timeline::Trace& trace, const Selection& selection);
  ~Gaps();

  // Calls visit(gap) for each gap that has some selected time, in the order of their ends.
  template <class Visit>
  void for_each(Visit visit) {
    // For each device, the slice that ends last of those that have started.
    std::vector<const timeline::GpuSlice*> latest(trace_.devices.size());
    for (const timeline::GpuSlice& slice : trace_.gpu_slices) {
      if (!selection_.has_owner(slice)) continue;
      const timeline::GpuSlice*& previous = latest[trace_.device_of(slice)];
      if (previous != nullptr && previous->end < slice.start) {
        const IdleGap gap = explain({previous->end, slice.start}, slice, latest);
        if (!gap.slices.empty()) visit(gap);
      }
      if (previous == nullptr || previous->end < slice.end) previous = &slice;
    }
  }

  // The stack from which the call was made. It is kNoStack if that is unknown or `launch` is null.
  StackId stack_of(const timeline::ThreadSlice* launch);
  Threads& threads() { return *threads_; }

 private:
  // A time in which records were lost or the recording was paused. A thread's state cannot be
  // trusted there, because its switches may be missing.
  struct Outage {
    Interval time;
    MissingData missing;
  };

  void find_outages();
  void find_processes_that_order_work();

  IdleGap explain(Interval gap, const timeline::GpuSlice& next,
                  std::span<const timeline::GpuSlice* const> latest);
  void add_host_time(timeline::TaskId tid, Interval time);
  uint64_t end_of_dependency(const timeline::GpuSlice& next, const timeline::ThreadSlice& launch,
                             uint64_t submitted,
                             std::span<const timeline::GpuSlice* const> latest) const;
  std::span<const Outage> outages_from(uint64_t time) const;
  MissingData why_no_launch(Interval gap) const;

  const timeline::Trace& trace_;
  const Selection& selection_;
  std::unique_ptr<Threads> threads_;
  std::vector<Outage> outages_;  // They are in order, and do not overlap.
  std::set<timeline::TaskId> processes_that_order_work_;
  std::vector<IdleSlice> slices_;  // The slices of the current gap.
};

}  // namespace weave::analysis
