// Records the ranges and marks of NVTX as those of weave.h.
#pragma once

#include <cupti.h>

namespace weave::cuda {

// Handles one callback of CUPTI's NVTX domain.
void on_nvtx(CUpti_CallbackId id, const CUpti_NvtxData& call);

}  // namespace weave::cuda
