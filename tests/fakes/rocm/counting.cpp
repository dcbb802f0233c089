// The stand-in's device counting: a CDNA GPU with two XCCs. Values are totals since the start.
#include <vector>

#include "sdk.h"

namespace fake {
namespace {

constexpr size_t kXccs = 2;

// These are the rates of each XCC of GPU 0. GPU 1 has twice the rates. SQ_WAVES sees this process's
// kernels alone.
struct Known {
  const char *name, *block;
  double per_ns, per_kernel, level;
};
constexpr Known kCounters[] = {
    {"GRBM_COUNT", "GRBM", 1, 0, 0},      {"GRBM_GUI_ACTIVE", "GRBM", 0.5, 0, 0},
    {"GRBM_CP_BUSY", "GRBM", 0.25, 0, 0}, {"TCC_HIT", "TCC", 0.1, 0, 0},
    {"SQ_WAVES", "SQ", 0, 32, 0},         {"GPU_UTIL", "", 0, 0, 50}};

std::map<uint64_t, std::vector<rocprofiler_counter_id_t>>& configs =
    *new std::map<uint64_t, std::vector<rocprofiler_counter_id_t>>;
uint64_t configs_made = 0;

}  // namespace

rocprofiler_status_t start_counting(rocprofiler_context_id_t id, Counting& counting) {
  require(sdk().hsa_loaded, "counting starts after hsa_init()");
  counting.config = 0;
  const auto set = [](rocprofiler_context_id_t context, rocprofiler_counter_config_id_t config) {
    if (auto& own = sdk().context(context).counting) own->config = config.handle;
    return ROCPROFILER_STATUS_SUCCESS;
  };
  counting.give_config(id, counting.agent, set, counting.data);
  require(configs.contains(counting.config), "the callback gives a config");
  counting.started_at = now();
  counting.kernels_before = sdk().kernels[gpu_of(counting.agent)];
  note("start", gpu_of(counting.agent));
  return ROCPROFILER_STATUS_SUCCESS;
}

}  // namespace fake

using namespace fake;

rocprofiler_status_t rocprofiler_configure_device_counting_service(
    rocprofiler_context_id_t id, rocprofiler_buffer_id_t /*buffer*/, rocprofiler_agent_id_t agent,
    rocprofiler_device_counting_service_cb_t callback, void* data) {
  Context& context = sdk().configurable(id);
  require(gpu_of(agent) < kGpus && !context.counting, "a context counts one GPU");
  context.counting = {agent, callback, data};
  return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_iterate_agent_supported_counters(
    rocprofiler_agent_id_t agent, rocprofiler_available_counters_cb_t take, void* data) {
  rocprofiler_counter_id_t ids[std::size(kCounters)];
  for (uint64_t i = 0; i < std::size(ids); ++i) ids[i] = {i};
  return take(agent, ids, std::size(ids), data);
}

rocprofiler_status_t rocprofiler_query_counter_info(
    rocprofiler_counter_id_t id, rocprofiler_counter_info_version_id_t /*version*/, void* info) {
  static const rocprofiler_counter_record_dimension_info_t kXcc = {"DIMENSION_XCC", kXccs, 1};
  static const rocprofiler_counter_record_dimension_info_t* dimensions[] = {&kXcc};
  const Known& known = kCounters[id.handle];
  *static_cast<rocprofiler_counter_info_v1_t*>(info) = {
      id, known.name, "A stand-in", known.block, "", 0, known.level != 0, 1, dimensions};
  return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_create_counter_config(rocprofiler_agent_id_t /*agent*/,
                                                       rocprofiler_counter_id_t* ids, size_t count,
                                                       rocprofiler_counter_config_id_t* config) {
  require(count > 0 && config->handle == 0, "a config has counters, and is made from 0");
  std::map<std::string, int> used;
  for (size_t i = 0; i < count; ++i) ++used[kCounters[ids[i].handle].block];
  if (used["GRBM"] > 2) return ROCPROFILER_STATUS_ERROR_EXCEEDS_HW_LIMIT;
  config->handle = ++configs_made;
  configs[config->handle].assign(ids, ids + count);
  return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_destroy_counter_config(rocprofiler_counter_config_id_t config) {
  for (const Context& context : sdk().contexts)
    require(!context.active || !context.counting || context.counting->config != config.handle,
            "a config in use is not destroyed");
  require(configs.erase(config.handle) == 1, "no such config");
  return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_sample_device_counting_service(
    rocprofiler_context_id_t id, rocprofiler_user_data_t /*data*/,
    rocprofiler_counter_flag_t /*flags*/, rocprofiler_counter_record_t* records, size_t* count) {
  const Context& context = sdk().context(id);
  require(context.active, "only an active context is sampled");
  if (!context.counting) return ROCPROFILER_STATUS_ERROR;
  const Counting& counting = *context.counting;
  const auto& ids = configs.at(counting.config);
  if (*count < ids.size() * kXccs) return ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES;
  const uint64_t gpu = gpu_of(counting.agent);
  const auto ns = static_cast<double>((now() - counting.started_at) * (gpu + 1));
  const auto kernels = static_cast<double>(sdk().kernels[gpu] - counting.kernels_before);
  *count = 0;
  for (const auto [handle] : ids) {
    const Known& known = kCounters[handle];
    for (uint64_t xcc = 0; xcc < kXccs; ++xcc)
      records[(*count)++] = {handle << 8 | xcc,
                             known.per_ns * ns + known.per_kernel * kernels + known.level};
  }
  note("sample", gpu);
  return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_query_record_counter_id(uint64_t record,
                                                         rocprofiler_counter_id_t* id) {
  id->handle = record >> 8;
  return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_query_record_dimension_position(
    uint64_t record, rocprofiler_counter_dimension_id_t dimension, size_t* position) {
  require(dimension == 1, "no such dimension");
  *position = record & 0xff;
  return ROCPROFILER_STATUS_SUCCESS;
}
