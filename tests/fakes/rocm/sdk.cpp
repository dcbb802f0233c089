// The stand-in for rocprofiler-sdk: tools, agents and contexts.
#include "sdk.h"

#include <dlfcn.h>
#include <hsa/hsa.h>

namespace fake {
namespace {

rocprofiler_tool_configure_result_t* tool = nullptr;
pid_t tool_pid = 0;

void load(rocprofiler_configure_func_t configure) {
  require(tool == nullptr && !sdk().hsa_loaded, "one tool, before the runtime starts");
  rocprofiler_client_id_t id = {sizeof id, nullptr, 1};
  tool = has_fault("old") ? configure(600, "0.6.0", 0, &id) : configure(10000, "1.0.0", 0, &id);
  if (tool == nullptr) return;
  require(tool->size == sizeof *tool && id.name != nullptr, "a tool gives its size and its name");
  sdk().initializing = true;
  tool->initialize(nullptr, tool->tool_data);
  sdk().initializing = false;
  tool_pid = getpid();
  atexit([] {
    if (getpid() == tool_pid) tool->finalize(tool->tool_data);
  });
}

}  // namespace

Sdk& sdk() {
  static auto* const instance = new Sdk;
  return *instance;
}

void start() { hsa_init(); }

}  // namespace fake

using namespace fake;

hsa_status_t hsa_init() {
  if (const char* path = getenv("ROCP_TOOL_LIBRARIES")) {
    void* library = dlopen(path, RTLD_NOW);
    require(library != nullptr, "ROCP_TOOL_LIBRARIES names a library");
    load(reinterpret_cast<rocprofiler_configure_func_t>(dlsym(library, "rocprofiler_configure")));
  }
  sdk().hsa_loaded = true;
  return HSA_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_force_configure(rocprofiler_configure_func_t configure) {
  load(configure);
  return ROCPROFILER_STATUS_SUCCESS;
}

const char* rocprofiler_get_status_string(rocprofiler_status_t /*status*/) { return "refused"; }

rocprofiler_status_t rocprofiler_query_available_agents(
    rocprofiler_agent_version_t version, rocprofiler_query_available_agents_cb_t take, size_t size,
    void* data) {
  require(size == sizeof(rocprofiler_agent_v0_t), "the agent's size is that of its version");
  const uint32_t gfx = has_fault("gfx11") ? 110000 : 90402;
  const rocprofiler_agent_v0_t all[] = {
      {{kCpuAgent}, ROCPROFILER_AGENT_TYPE_CPU, 0, 0, 0, 0, 0, "cpu", "cpu"},
      {{agent_of(1)}, ROCPROFILER_AGENT_TYPE_GPU, gfx, 0x2600, 0, 129, 1, "gfx942", "Stand-in GPU"},
      {{agent_of(0)},
       ROCPROFILER_AGENT_TYPE_GPU,
       gfx,
       0x0500,
       0,
       128,
       0,
       "gfx942",
       "Stand-in GPU"}};
  const void* pointers[] = {&all[0], &all[1], &all[2]};
  return take(version, pointers, std::size(pointers), data);
}

rocprofiler_status_t rocprofiler_create_context(rocprofiler_context_id_t* id) {
  require(sdk().initializing && id->handle == 0, "contexts are made inside initialize(), from 0");
  sdk().contexts.emplace_back();
  id->handle = sdk().contexts.size();
  return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_start_context(rocprofiler_context_id_t id) {
  Context& context = sdk().context(id);
  require(!context.active, "a context is started once");
  if (has_fault("busy")) return ROCPROFILER_STATUS_ERROR_CONTEXT_CONFLICT;
  const auto status =
      context.counting ? start_counting(id, *context.counting) : ROCPROFILER_STATUS_SUCCESS;
  context.active = status == ROCPROFILER_STATUS_SUCCESS;
  return status;
}

rocprofiler_status_t rocprofiler_stop_context(rocprofiler_context_id_t id) {
  Context& context = sdk().context(id);
  require(context.active.exchange(false), "only an active context is stopped");
  if (context.counting) note("stop", gpu_of(context.counting->agent));
  return ROCPROFILER_STATUS_SUCCESS;
}
