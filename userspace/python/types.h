// The classes of the perf_weave module. perf_weave.pyi declares them for Python's type checkers.
#pragma once

#include "python/bridge.h"

namespace weave::python {

Ref make_recording_type();
Ref make_memory_map_type();
Ref make_range_type();

}  // namespace weave::python
