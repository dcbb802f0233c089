#include "adapters/rocm/agents.h"

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string>

namespace weave::rocm {

void check(rocprofiler_status_t status, const char* what) {
  if (status == ROCPROFILER_STATUS_SUCCESS) return;
  const char* text = rocprofiler_get_status_string(status);
  const char* remedy =
      status == ROCPROFILER_STATUS_ERROR_EXCEEDS_HW_LIMIT ? "; ask for fewer counters of one block"
      : status == ROCPROFILER_STATUS_ERROR_PERMISSION_DENIED ? "; use sudo, or give CAP_PERFMON"
      : status == ROCPROFILER_STATUS_ERROR_CONTEXT_CONFLICT ||
              status == ROCPROFILER_STATUS_ERROR_AGENT_DISPATCH_CONFLICT ||
              status == ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED
          ? "; another profiler has the GPU"
          : "";
  throw std::runtime_error(std::string(what) + ": " + (text != nullptr ? text : "unknown status") +
                           remedy);
}

std::vector<Agent> gpu_agents() {
  std::vector<Agent> gpus;
  const auto take = [](rocprofiler_agent_version_t /*version*/, const void** agents, size_t count,
                       void* out) {
    for (size_t i = 0; i < count; ++i) {
      const auto& agent = *static_cast<const rocprofiler_agent_v0_t*>(agents[i]);
      if (agent.type != ROCPROFILER_AGENT_TYPE_GPU) continue;
      weave_device_record record{};
      record.agent_id = static_cast<uint32_t>(agent.logical_node_type_id);
      snprintf(record.identity, sizeof record.identity, "%04x:%02x:%02x.%x", agent.domain,
               agent.location_id >> 8, agent.location_id >> 3 & 31, agent.location_id & 7);
      set_text(record.name, agent.product_name != nullptr && *agent.product_name != '\0'
                                ? agent.product_name
                                : agent.name);
      static_cast<std::vector<Agent>*>(out)->push_back(
          {agent.id, record, agent.gfx_target_version, agent.drm_render_minor});
    }
    return ROCPROFILER_STATUS_SUCCESS;
  };
  check(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, take,
                                           sizeof(rocprofiler_agent_v0_t), &gpus),
        "listing the GPUs");
  std::ranges::sort(gpus, {}, [](const Agent& gpu) { return gpu.record.agent_id; });
  return gpus;
}

}  // namespace weave::rocm
