#pragma once

#include <memory>

#include "sources/source.h"

namespace weave::sources {

// GPUs that do not exist, on amdgpu_pmu, for tests and the demo. Their counters follow the clock
// and nothing else. GPU g runs at 1000 + 100 g MHz, and per cycle:
//
//   grbm_count       1
//   grbm_gui_active  3/4
//   any other event  its id / 1000, shared equally by its instances
//
// Each has 4 shader engines of 2 arrays of 4 workgroup processors.
std::unique_ptr<Source> simulated_gpus(unsigned count);

}  // namespace weave::sources
