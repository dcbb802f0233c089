// Says what a thread did during any time, whether or not a GPU was idle, and gives all of that time
// a place. Unlike the totals of idle time, it cannot wait for later samples to name earlier runs.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "analysis/idle_slice.h"
#include "base/flat_map.h"
#include "timeline/trace.h"

namespace weave::analysis {

class Gaps;
class OwnCode;
class RangeNames;

class HostTimeline {
 public:
  HostTimeline(const timeline::Trace& trace, Gaps& gaps, OwnCode& own_code);
  ~HostTimeline();

  struct Question {
    timeline::TaskId tid;
    timeline::Interval time;
    // If this is set, time in which the thread only waited for work is that of the thread that gave
    // it the work.
    timeline::TaskId pid = 0;
    // The best guide for a short run that no sample speaks for, such as the next launch's stack.
    timeline::StackId nearby_stack = timeline::kNoStack;
  };
  // The slices last until the next question.
  std::span<const IdleSlice> split(const Question& question);

  RangeNames& range_names();

 private:
  // A sample stands for more time than the short run that it fell in. The rest is lent to the runs
  // that follow it.
  struct SpareTime {
    timeline::StackId stack = timeline::kNoStack;
    uint64_t ns = 0;
  };

  void lend_stack(IdleSlice& slice, timeline::StackId nearby_stack);

  const timeline::Trace& trace_;
  Gaps& gaps_;
  OwnCode& own_code_;
  std::unique_ptr<RangeNames> range_names_;  // It is made when it is first needed.
  FlatMap<SpareTime> spare_time_;            // By tid.
  std::vector<IdleSlice> slices_, named_;
};

}  // namespace weave::analysis
