// Finds the steps of a program that marks none, from the GPU work that it repeats.
//
// Operations are of one kind if they have the same name, queue and launching stack. A kind is
// regular if about the same number of operations lies between any two of it. A layer's kernels are
// regular too, so the step is the longest regular period.
#pragma once

#include <string>

#include "analysis/step_finder.h"

namespace weave::analysis {

// Both return no steps if nothing repeats.
StepTimes steps_from_pattern(const timeline::Trace& trace, const Selection& selection,
                             const CallRoles& roles);
// Each run of a kernel that the glob fits begins a step.
StepTimes steps_from_kernel(const timeline::Trace& trace, const Selection& selection,
                            const CallRoles& roles, const std::string& glob);

}  // namespace weave::analysis
