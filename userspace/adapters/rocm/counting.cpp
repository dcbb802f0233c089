#include "adapters/rocm/counting.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <fstream>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace weave::rocm {
namespace {

// The SDK's names for the indexes of a Place.
constexpr std::string_view kDimensions[] = {"DIMENSION_XCC", "DIMENSION_SHADER_ENGINE",
                                            "DIMENSION_SHADER_ARRAY", "DIMENSION_WGP"};

// AMD's module uses the names of RDNA's counters. Each is paired here with the nearest counter of
// CDNA, which some generations spell differently.
constexpr std::pair<std::string_view, const char*> kCdnaNames[] = {
    {"gl2c_hit", "tcc_hit"},
    {"gl2c_miss", "tcc_miss"},
    {"gl2c_ea_rdreq", "tcc_ea_rdreq"},
    {"gl2c_ea_rdreq", "tcc_ea0_rdreq"},
    {"gl2c_ea_rdreq_32b", "tcc_ea_rdreq_32b"},
    {"gl2c_ea_rdreq_32b", "tcc_ea0_rdreq_32b"},
    {"gl2c_ea_wrreq", "tcc_ea_wrreq"},
    {"gl2c_ea_wrreq", "tcc_ea0_wrreq"},
    {"gl2c_ea_wrreq_64b", "tcc_ea_wrreq_64b"},
    {"gl2c_ea_wrreq_64b", "tcc_ea0_wrreq_64b"},
    {"gl2c_ea_wrreq_stall", "tcc_ea_wrreq_stall"},
    {"gl2c_ea_wrreq_stall", "tcc_ea0_wrreq_stall"},
    {"sqc_lds_bank_conflict", "sq_lds_bank_conflict"},
    {"sqc_lds_idx_active", "sq_lds_idx_active"}};

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

std::pair<std::string, SdkCounter> describe(const rocprofiler_counter_info_v1_t& info) {
  SdkCounter counter;
  counter.id = info.id;
  counter.block = text_of(info.block);
  counter.description = text_of(info.description);
  std::string name = text_of(info.name);
  counter.is_gauge = info.is_constant != 0 || (info.is_derived != 0 && !name.ends_with("_sum"));
  counter.needs_queue =
      counter.block.starts_with("SQ") || text_of(info.expression).find("SQ") != std::string::npos;
  for (uint64_t i = 0; i < info.dimensions_count; ++i) {
    const auto& dimension = *info.dimensions[i];
    const size_t size = std::max<size_t>(dimension.instance_size, 1);
    counter.instances *= size;
    const auto* known = std::ranges::find(kDimensions, text_of(dimension.name));
    if (known == std::end(kDimensions)) continue;
    const auto axis = static_cast<size_t>(known - kDimensions);
    counter.sizes[axis] = size;
    counter.dimensions[axis] = dimension.id;
  }
  for (char& c : name) c = static_cast<char>(tolower(static_cast<unsigned char>(c)));
  return {name, counter};
}

}  // namespace

DeviceCounting::DeviceCounting(const Agent& agent) : agent_(agent) {
  // The SDK calls this whenever the context starts, to learn which counters are wanted.
  const auto give_config = [](rocprofiler_context_id_t context, rocprofiler_agent_id_t /*agent*/,
                              rocprofiler_device_counting_agent_cb_t set, void* self) {
    if (const auto& config = static_cast<DeviceCounting*>(self)->config_) set(context, *config);
  };
  check(rocprofiler_create_context(&context_), "making a context");
  check(rocprofiler_configure_device_counting_service(context_, rocprofiler_buffer_id_t{0},
                                                      agent.id, give_config, this),
        "setting up device counting");
}

const std::map<std::string, SdkCounter>& DeviceCounting::counters() {
  const auto collect_counters = [](rocprofiler_agent_id_t /*agent*/, rocprofiler_counter_id_t* ids,
                                   size_t count, void* self) {
    for (size_t i = 0; i < count; ++i) {
      rocprofiler_counter_info_v1_t info{};
      if (rocprofiler_query_counter_info(ids[i], ROCPROFILER_COUNTER_INFO_VERSION_1, &info) ==
          ROCPROFILER_STATUS_SUCCESS)
        static_cast<DeviceCounting*>(self)->counters_.insert(describe(info));
    }
    return ROCPROFILER_STATUS_SUCCESS;
  };
  // The status is ignored: a GPU that the SDK does not support simply has no counters.
  if (counters_.empty())
    rocprofiler_iterate_agent_supported_counters(agent_.id, collect_counters, this);
  return counters_;
}

const SdkCounter* DeviceCounting::find(const std::string& name) {
  if (const auto found = counters().find(name); found != counters_.end()) return &found->second;
  for (const auto& [rdna, cdna] : kCdnaNames) {
    if (rdna == name && counters_.contains(cdna)) return &counters_.at(cdna);
  }
  return nullptr;
}

// From gfx11 on, the counters read zero unless the GPU is held at one of the profiling power
// levels.
void DeviceCounting::check_power_level() const {
  constexpr uint32_t kGfx11 = 110000;
  std::string level;
  std::ifstream("/sys/class/drm/renderD" + std::to_string(agent_.render_minor) +
                "/device/power_dpm_force_performance_level") >>
      level;
  if (agent_.gfx_version < kGfx11 || level.empty() || level.starts_with("profile_")) return;
  const std::string number = std::to_string(agent_.record.agent_id);
  throw std::runtime_error("GPU " + number + " reads zeros at the power level '" + level +
                           "'; run 'sudo amd-smi set -g " + number + " -l stable_std'");
}

void DeviceCounting::stop() noexcept {
  if (!counted_.empty()) rocprofiler_stop_context(context_);
  if (config_) rocprofiler_destroy_counter_config(*config_);
  config_.reset();
  counted_.clear();
  // The hardware will start from 0 again, so the next reading is all increase.
  for (auto& [counter, instances] : instances_) {
    for (auto& [id, instance] : instances) instance.last = 0;
  }
}

void DeviceCounting::count(const std::set<const SdkCounter*>& wanted) {
  if (wanted == counted_) return;
  // One last sample brings the totals up to date before the hardware is reset.
  try {
    sample();
  } catch (const std::runtime_error&) {
    instances_.clear();
  }
  stop();
  if (wanted.empty()) return;
  check_power_level();
  std::vector<rocprofiler_counter_id_t> ids;
  size_t instance_count = 0;
  for (const SdkCounter* counter : wanted) {
    ids.push_back(counter->id);
    instance_count += counter->instances;
  }
  records_.resize(instance_count);
  rocprofiler_counter_config_id_t config{};
  check(rocprofiler_create_counter_config(agent_.id, ids.data(), ids.size(), &config),
        "choosing the counters");
  config_ = config;
  check(rocprofiler_start_context(context_), "starting to count");
  counted_ = wanted;
}

// Fills records_ with a reading of each instance, and returns their number. The SDK does not say
// how much room it needs, so the vector is doubled until the readings fit.
size_t DeviceCounting::read_records() {
  constexpr size_t kMaxRecords = 1 << 20;
  for (;; records_.resize(2 * records_.size())) {
    size_t count = records_.size();
    const rocprofiler_status_t status = rocprofiler_sample_device_counting_service(
        context_, {}, ROCPROFILER_COUNTER_FLAG_NONE, records_.data(), &count);
    if (status == ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES && records_.size() <= kMaxRecords)
      continue;
    check(status, "reading the counters");
    return count;
  }
}

void DeviceCounting::accumulate(const rocprofiler_counter_record_t& record) {
  rocprofiler_counter_id_t id{};
  check(rocprofiler_query_record_counter_id(record.id, &id), "naming a counter");
  const auto counter = std::ranges::find(
      counted_, id.handle, [](const SdkCounter* candidate) { return candidate->id.handle; });
  if (counter == counted_.end() || !std::isfinite(record.counter_value)) return;
  const auto [entry, is_new] = instances_[id.handle].try_emplace(record.id);
  Instance& instance = entry->second;
  for (size_t axis = 0; is_new && axis < instance.place.size(); ++axis) {
    if (const auto dimension = (*counter)->dimensions[axis])
      rocprofiler_query_record_dimension_position(record.id, *dimension, &instance.place[axis]);
  }
  // A reading is the total since counting began. If it has fallen, someone has reset the hardware,
  // and all of the reading is new.
  const bool was_reset = record.counter_value < instance.last;
  instance.total += was_reset ? record.counter_value : record.counter_value - instance.last;
  instance.last = record.counter_value;
}

void DeviceCounting::sample() {
  if (counted_.empty()) return;
  const size_t count = read_records();
  for (size_t i = 0; i < count; ++i) accumulate(records_[i]);
}

std::optional<uint64_t> DeviceCounting::value(const SdkCounter& counter,
                                              std::optional<Place> place) const {
  const auto instances = instances_.find(counter.id.handle);
  if (!counted_.contains(&counter) || instances == instances_.end()) return std::nullopt;
  long double sum = 0, largest = 0;
  size_t count = 0;
  for (const auto& [id, instance] : instances->second) {
    if (place && *place != instance.place) continue;
    sum += counter.is_gauge ? std::max(instance.last, 0.0) * 1000 : instance.total;
    largest = std::max(largest, instance.total);
    ++count;
  }
  if (count == 0) return std::nullopt;
  if (counter.is_gauge) return static_cast<uint64_t>(sum / count);
  // Each XCC has its own GRBM block, and all of them count the same cycles, so a sum would be
  // wrong.
  return static_cast<uint64_t>(counter.block == "GRBM" ? largest : sum);
}

}  // namespace weave::rocm
