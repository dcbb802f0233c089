#pragma once

#include <rocprofiler-sdk/rocprofiler.h>

#include <vector>

#include "emit/adapter_api.h"

namespace weave::rocm {

struct Agent {
  rocprofiler_agent_id_t id;
  // Its agent_id is its place among KFD's GPUs, whichever a process is allowed to see.
  weave_device_record record;
  uint32_t gfx_version, render_minor;
};

// In the order of their numbers. Throws std::runtime_error, as does check().
std::vector<Agent> gpu_agents();

void check(rocprofiler_status_t status, const char* what);

}  // namespace weave::rocm
