// Records the GPU's kernels and copies, which CUPTI delivers in its activity buffers.
#pragma once

#include <cupti.h>

namespace weave::cuda {

// Throws std::runtime_error unless the result is success. `action` says what was being done.
void check(CUptiResult result, const char* action);

// Call this once. Throws std::runtime_error if CUPTI refuses.
void start_activity();

}  // namespace weave::cuda
