// Kernels and copies, from CUPTI's activity buffers.
#pragma once

#include <cupti.h>

namespace weave::cuda {

// Throws std::runtime_error, as does start_activity().
void check(CUptiResult result, const char* what);

void start_activity();

// The ranges and marks of NVTX.
void on_nvtx(CUpti_CallbackId id, const CUpti_NvtxData& call);

}  // namespace weave::cuda
