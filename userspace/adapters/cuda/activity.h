// Records the GPU's kernels and copies, which CUPTI delivers in its activity buffers.
#pragma once

#include <cupti.h>

#include <cstdint>

namespace weave::cuda {

// Throws std::runtime_error unless the result is success. `action` says what was being done.
void check(CUptiResult result, const char* action);

// Call this once. Throws std::runtime_error if CUPTI refuses.
void start_activity();

// Notes that the call with this correlation id gives a GPU work, of which a record should follow.
void expect_work_of(uint64_t correlation);

}  // namespace weave::cuda
