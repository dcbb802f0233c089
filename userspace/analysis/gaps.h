// Finds each device's idle gaps, and splits them by cause. A gap belongs to the work that ends it.
#pragma once

#include "analysis/selection.h"
#include "analysis/threads.h"

namespace weave::analysis {

struct IdleGap {
  uint32_t device;
  const timeline::Span* launch;  // Null if that is not known.
  StackId launch_stack;
  std::span<const Piece> pieces;  // In order; they fill the selected part of the gap.
};

class Gaps {
 public:
  Gaps(const timeline::Trace& trace, const Selection& selection);

  // Calls visit(gap) for each, in the order of their ends.
  template <class Visit>
  void for_each(Visit visit) {
    std::vector<const timeline::Work*> latest(trace_.devices.size());  // By their end.
    for (const timeline::Work& work : trace_.works) {
      if (!selection_.has_owner(work)) continue;
      const timeline::Work*& before = latest[trace_.device_of(work)];
      if (before != nullptr && before->end < work.start) {
        if (const IdleGap gap = explain({before->end, work.start}, work, latest);
            !gap.pieces.empty())
          visit(gap);
      }
      if (before == nullptr || before->end < work.end) before = &work;
    }
  }

  StackId stack_of(const timeline::Span* launch);
  Threads& threads() { return threads_; }

 private:
  using Blind = std::vector<std::pair<Interval, Lack>>;  // In order, and apart.

  IdleGap explain(Interval gap, const timeline::Work& work,
                  std::span<const timeline::Work* const> latest);
  uint64_t dependency_end(const timeline::Work& work, const timeline::Span& launch, uint64_t from,
                          std::span<const timeline::Work* const> latest);
  Blind::const_iterator blind_after(uint64_t time) const;
  Lack why_no_launch(Interval gap) const;
  void split_host_time(uint32_t tid, Interval time);

  const timeline::Trace& trace_;
  const Selection& selection_;
  Threads threads_;
  Blind blind_;
  std::set<uint32_t> waiting_processes_;
  std::vector<Piece> pieces_;
};

}  // namespace weave::analysis
