// The state of the stand-in for rocprofiler-sdk.
#pragma once

#include <rocprofiler-sdk/registration.h>

#include <atomic>
#include <deque>
#include <map>
#include <optional>

#include "../runtime.h"

namespace fake {

// As in the real SDK, an agent's handle is opaque: it is not the agent's number.
inline constexpr uint64_t kCpuAgent = 40;
inline uint64_t agent_of(unsigned gpu) { return 42 - gpu; }
inline uint64_t gpu_of(rocprofiler_agent_id_t agent) { return 42 - agent.handle; }

struct Counting {
  rocprofiler_agent_id_t agent;
  rocprofiler_device_counting_service_cb_t give_config;
  void* data;
  uint64_t config = 0, started_at = 0, kernels_before = 0;
};

struct Context {
  std::atomic<bool> active = false;
  std::map<int, rocprofiler_callback_tracing_cb_t> callbacks;
  std::map<int, bool> buffered;
  std::optional<Counting> counting;
};

struct Sdk {
  bool initializing = false;
  std::atomic<bool> hsa_loaded = false;
  std::deque<Context> contexts;
  std::atomic<uint64_t> kernels[kGpus] = {};

  Context& context(rocprofiler_context_id_t id) {
    require(id.handle - 1 < contexts.size(), "no such context");
    return contexts[id.handle - 1];
  }
  Context& configurable(rocprofiler_context_id_t id) {
    require(initializing, "services are set up inside initialize()");
    return context(id);
  }
};
Sdk& sdk();

rocprofiler_status_t start_counting(rocprofiler_context_id_t id, Counting& counting);

}  // namespace fake
