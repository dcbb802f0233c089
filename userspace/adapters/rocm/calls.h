// Traces calls of HIP and HSA.
#pragma once

#include <cstdint>

#include "adapters/rocm/hip_arguments.h"

namespace weave::rocm {

// What the work that a HIP call gives a GPU needs to know of that call.
struct HipCall {
  uint64_t correlation;
  int device;  // HIP's number for the thread's current device.
  HipArguments arguments;
  uint64_t work_given = 0;   // How many kernels and copies it has given so far.
  uint64_t bytes_given = 0;  // How many of its bytes those account for.
  // The SDK's numbers for the first and the last of its kernels, or 0 if it has given none.
  uint64_t first_dispatch = 0, last_dispatch = 0;
};

// Returns the HIP call that this thread is in, or null. The SDK would name the innermost traced
// call, which may be one of HSA's.
HipCall* current_hip_call();

// Throws std::runtime_error.
void trace_calls(rocprofiler_context_id_t context);

}  // namespace weave::rocm
