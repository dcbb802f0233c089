#include "analysis/host_timeline.h"

#include <algorithm>

#include "analysis/gaps.h"
#include "analysis/own_code.h"
#include "analysis/range_names.h"
#include "analysis/threads.h"
#include "analysis/wait_chains.h"

namespace weave::analysis {

using timeline::kNoStack;

HostTimeline::HostTimeline(const timeline::Trace& trace, Gaps& gaps, OwnCode& own_code)
    : trace_(trace), gaps_(gaps), own_code_(own_code) {}

HostTimeline::~HostTimeline() = default;

RangeNames& HostTimeline::range_names() {
  if (!range_names_) range_names_ = std::make_unique<RangeNames>(trace_);
  return *range_names_;
}

void HostTimeline::lend_stack(IdleSlice& slice, timeline::StackId nearby_stack) {
  // Samples come at uneven times, so one may have to speak for several periods.
  constexpr uint64_t kMaxStretch = 3;
  SpareTime& spare = spare_time_[{slice.tid, 0}];
  if (slice.stack != kNoStack) {
    if (slice.cause != Cause::kCpuStarved)
      spare = {slice.stack, kMaxStretch * slice.spare_sample_ns};
    return;
  }
  slice.stack = spare.ns > 0 ? spare.stack : nearby_stack;
  spare.ns -= std::min(spare.ns, slice.end - slice.start);
  if (slice.cause == Cause::kHostCompute)
    slice.cause = gaps_.threads().cause_of_computing(slice.stack);
}

std::span<const IdleSlice> HostTimeline::split(const Question& question) {
  slices_.clear();
  if (question.pid != 0) {
    gaps_.chains().split(question.pid, question.tid, question.time, slices_);
  } else {
    gaps_.threads().split(question.tid, question.time, slices_);
  }
  for (IdleSlice& slice : slices_) {
    if (is_awake(slice.cause)) lend_stack(slice, question.nearby_stack);
  }
  if (trace_.ranges.empty()) return slices_;

  named_.clear();
  for (const IdleSlice& slice : slices_) {
    if (own_code_.has_own_frame(slice.stack)) {
      named_.push_back(slice);
    } else {
      range_names().split(slice, named_);
    }
  }
  return named_;
}

}  // namespace weave::analysis
