// The plugin for amdgpu_pmu: the hardware counters of AMD GPUs, from rocprofiler-sdk's device
// counting service.
#include <hsa/hsa.h>
#include <rocprofiler-sdk/registration.h>

#include <algorithm>
#include <list>
#include <set>

#include "adapters/rocm/counting.h"
#include "base/clock.h"
#include "base/error.h"
#include "catalog/amd_events.h"
#include "counters/sources/kfd.h"
#include "counters/sources/plugins.h"

namespace weave::sources {
namespace {

using rocm::DeviceCounting;

// How many counters of each block the hardware can count at once. The first entry stands for all
// other blocks. We set no limit for those, and the SDK refuses too many when counting starts.
constexpr std::pair<std::string_view, uint8_t> kBlockSlots[] = {
    {"", 0}, {"GRBM", 2}, {"SQ", 8}, {"TA", 2}, {"TCC", 4}, {"GL2C", 4}};
constexpr int8_t kGaugeExponent = -3;  // DeviceCounting gives gauges in thousandths.

// This state is global because the SDK can be set up only once in a process, and passes no pointer
// of ours to the callback that configures it. It is never destroyed, as the SDK's threads live on.
struct Sdk {
  std::list<DeviceCounting> gpus;
  std::string error = "rocprofiler-sdk did not start us";
};
Sdk& sdk() {
  static auto* const instance = new Sdk;
  return *instance;
}

void start_sdk() {
  static const bool started = [] {
    const auto configure = [](uint32_t /*version*/, const char* /*runtime*/, uint32_t /*priority*/,
                              rocprofiler_client_id_t* id) {
      const auto initialize = [](rocprofiler_client_finalize_t /*finalize*/, void* /*data*/) {
        try {
          for (const rocm::Agent& agent : rocm::gpu_agents()) sdk().gpus.emplace_back(agent);
          sdk().error = sdk().gpus.empty() ? "ROCm finds no GPU; check rocminfo" : "";
        } catch (const std::runtime_error& error) {
          sdk().error = error.what();
        }
        return 0;
      };
      static rocprofiler_tool_configure_result_t result = {sizeof result, initialize,
                                                           [](void* /*data*/) {}, nullptr};
      id->name = "perf-weave serve";
      return &result;
    };
    return rocprofiler_force_configure(configure) == ROCPROFILER_STATUS_SUCCESS &&
           hsa_init() == HSA_STATUS_SUCCESS;
  }();
  if (!started)
    throw Error(
        "ROCm does not start; it needs /dev/kfd and a render node, so join the group 'render'");
  if (!sdk().error.empty()) throw Error("{}", sdk().error);
}

class RocmCounters : public Source {
 public:
  explicit RocmCounters(const PluginOptions& options) {
    start_sdk();
    for (DeviceCounting& gpu : sdk().gpus) gpus_.push_back(&gpu);
    catalog_ = catalog::amd::catalog(static_cast<unsigned>(gpus_.size()), {});
    catalog_.description = fmt::format("{} AMD GPUs' counters", gpus_.size());
    catalog_.slow = true;
    catalog_.counters.clear();  // We keep the terms, and add the counters that these GPUs have.
    for (const auto& [block, slots] : kBlockSlots) catalog_.block_slots.push_back(slots);

    for (uint32_t device = 0; device < gpus_.size(); ++device) {
      for (const catalog::amd::Event& event : catalog::amd::events())
        add_counter(device, event.id, event.name, event.unit);
      for (const auto& [name, counter] : gpus_[device]->counters())
        add_counter(device, catalog::stable_id(name), name, "");
    }
    for (const std::string& name : options.metrics) {
      if (std::ranges::count(catalog_.counters, catalog::pmu_safe_name(name), &Counter::name) == 0)
        throw Error("these GPUs offer no counter {}{}", name,
                    caveat().empty() ? "" : "; " + caveat());
    }
    for (const std::string& name :
         options.metrics.empty() ? catalog::amd::default_events() : options.metrics)
      catalog_.defaults.push_back(catalog::pmu_safe_name(name));
  }
  ~RocmCounters() override {
    for (DeviceCounting* gpu : gpus_) gpu->stop();
  }

  void select(std::span<const CounterRef> counters) override {
    Source::select(counters);
    for (uint32_t device = 0; device < gpus_.size(); ++device) {
      std::set<const rocm::SdkCounter*> to_count;
      for (const CounterRef& wanted : counters) {
        if (wanted.device != device) continue;
        if (const rocm::SdkCounter* counter = counter_of(wanted)) to_count.insert(counter);
      }
      rethrow_as_error([&] { gpus_[device]->count(to_count); });
    }
  }

  void read(std::vector<Reading>& readings) override {
    for (uint32_t device = 0; device < gpus_.size(); ++device) {
      rethrow_as_error([&] { gpus_[device]->sample(); });
      const uint64_t now = now_ns();
      for (const CounterRef& wanted : selected_) {
        if (wanted.device != device) continue;
        std::optional<uint64_t> value;
        if (const rocm::SdkCounter* counter = counter_of(wanted))
          value = gpus_[device]->value(*counter, place_of(wanted.config1));
        readings.push_back({.of = wanted, .time = now, .value = value});
      }
    }
  }

  std::string caveat() const override { return sees_all_queues_ ? "" : kWhyNoSq; }

 private:
  // DeviceCounting throws std::runtime_error, but the callers of a source catch only Error.
  static void rethrow_as_error(const auto& action) {
    try {
      action();
    } catch (const std::runtime_error& error) {
      throw Error("{}", error.what());
    }
  }

  // The terms xcc, se, sa and wgp take one byte each.
  static std::optional<rocm::Place> place_of(uint64_t config1) {
    if (catalog::amd::selects_whole_gpu(config1)) return std::nullopt;
    return rocm::Place{config1 & 0xff, config1 >> 8 & 0xff, config1 >> 16 & 0xff,
                       config1 >> 24 & 0xff};
  }

  const rocm::SdkCounter* counter_of(const CounterRef& wanted) const {
    return gpus_[wanted.device]->find(catalog_.find(wanted.id)->name);
  }

  // Does nothing if the GPU lacks the counter, or if we could not count it from outside the job.
  void add_counter(uint32_t device, uint32_t id, const std::string& name, const std::string& unit) {
    const rocm::SdkCounter* sdk_counter = gpus_[device]->find(name);
    if (sdk_counter == nullptr || name != catalog::pmu_safe_name(name) ||
        (!sees_all_queues_ && sdk_counter->needs_queue))
      return;
    auto counter = std::ranges::find(catalog_.counters, name, &Counter::name);
    if (counter == catalog_.counters.end()) {
      Counter& added = catalog_.add(
          name, unit, sdk_counter->description.substr(0, sdk_counter->description.find(". ")),
          sdk_counter->is_gauge ? Kind::kGauge : Kind::kCounter,
          sdk_counter->is_gauge ? kGaugeExponent : int8_t{0});
      added.id = id;
      const auto* block = std::ranges::find(kBlockSlots, sdk_counter->block,
                                            [](const auto& entry) { return entry.first; });
      added.block = static_cast<uint8_t>(block == std::end(kBlockSlots) ? 0 : block - kBlockSlots);
      for (const size_t size : sdk_counter->sizes)
        added.term_max.push_back(static_cast<uint16_t>(std::min<size_t>(size, 256) - 1));
      // The remaining terms are cu, aggregate and single.
      added.term_max.insert(added.term_max.end(), {0, 1, 1});
      counter = catalog_.counters.end() - 1;
    }
    counter->add_device(device);
  }

  bool sees_all_queues_ = kfd_has_profiler();
  std::vector<DeviceCounting*> gpus_;
};

}  // namespace
}  // namespace weave::sources

weave::sources::Source* weave_open_source(const weave::sources::PluginOptions& options) {
  return new weave::sources::RocmCounters(options);
}
