// Finds where each pass of the job's main loop begins.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "timeline/trace.h"

namespace weave::analysis {

class CallRoles;
class Selection;

enum class StepSource : uint8_t { kRange, kMark, kKernel };

// The steps of one process. With several ranks, it is the first that has any.
struct StepTimes {
  std::string name;  // That of the range, the mark or the GPU work that begins each step.
  StepSource source = StepSource::kRange;
  timeline::TaskId pid = 0, tid = 0;
  uint32_t device = 0;  // The process's first selected GPU stands for all that it has.
  // A step lasts until the next one begins, so that a stall between two ranges is not missed.
  std::vector<timeline::Interval> times;
};

// `glob` is what --step gives, or empty. Throws Error if nothing has that name.
StepTimes find_steps(const timeline::Trace& trace, const Selection& selection,
                     const CallRoles& roles, const std::string& glob);

}  // namespace weave::analysis
