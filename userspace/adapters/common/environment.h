// How `run` and `record` tell the adapters what to do.
#pragma once

namespace weave::adapters {

// Where the vendors' runtimes look for an adapter.
inline constexpr const char* kRocmToolsVariable = "ROCP_TOOL_LIBRARIES";
inline constexpr const char* kCudaInjectionVariable = "CUDA_INJECTION64_PATH";

// Set to trace HSA calls, of which there are many for each HIP call.
inline constexpr const char* kHsaVariable = "WEAVE_TRACE_HSA";

// "INTERVAL_NS NAME...": AMD counters that only the program itself can count.
inline constexpr const char* kCountersVariable = "WEAVE_ROCM_COUNTERS";

}  // namespace weave::adapters
