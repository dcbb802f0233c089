// Lists the GPUs that rocprofiler-sdk knows, which it calls agents, and checks the SDK's statuses.
#pragma once

#include <rocprofiler-sdk/rocprofiler.h>

#include <cstdint>
#include <vector>

#include "emit/adapter_api.h"

namespace weave::rocm {

struct Agent {
  rocprofiler_agent_id_t id;
  // The record's agent_id is the GPU's index among all that the KFD driver has. It is the same in
  // every process, even in one that is allowed to see only some of them.
  weave_device_record record;
  uint32_t gfx_version;   // For example, 110000 for gfx1100.
  uint32_t render_minor;  // The N of /dev/dri/renderDN.
};

// Returns the GPUs in the order of their agent_id. Throws std::runtime_error.
std::vector<Agent> gpu_agents();

// Throws std::runtime_error unless the status is success. `action` says action was being done.
void check(rocprofiler_status_t status, const char* action);

}  // namespace weave::rocm
