// The sources of GPU counters that need no vendor's library. Their devices are named gpu0, gpu1 and
// so on. The other GPU sources are plugins (plugins.h).
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "counters/sources/source.h"

namespace weave::sources {

// weave_amdgpu: what the firmware of AMD GPUs reports through sysfs. It needs neither ROCm nor
// privilege. `root` goes before each path, for tests.
std::unique_ptr<Source> amdgpu_sysfs(const std::string& root = "");

// Reads the counters `names` from a PMU that `serve` feeds. With no names, it reads the default
// counters of amdgpu_pmu, or all counters of another PMU. Returns null if nothing feeds the PMU.
std::unique_ptr<Source> served_gpus(const std::string& pmu, const std::vector<std::string>& names);

}  // namespace weave::sources
