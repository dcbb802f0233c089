// GPUs that do not exist, for the tests and the demo. They take the place of AMD's in amdgpu_pmu.
#pragma once

#include <memory>

#include "counters/sources/source.h"

namespace weave::sources {

// The counters depend on nothing but the time. GPU number g runs at 1000 + 100 g MHz, and in each
// cycle its counters rise by:
//
//   grbm_count       1
//   grbm_gui_active  3/4
//   any other event  its id / 1000, shared equally by its instances
//
// Each GPU has 4 shader engines, of 2 arrays each, of 4 workgroup processors each.
std::unique_ptr<Source> simulated_gpus(unsigned count);

}  // namespace weave::sources
