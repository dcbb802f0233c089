// Derives stacks for an import that times every call of a function, as PyTorch's profiler does.
#pragma once

#include "timeline/trace.h"

namespace weave::timeline {

// Turns the function calls that wait in `storage` into stack changes.
void add_stack_changes(Trace& trace, TraceStorage& storage);

}  // namespace weave::timeline
