// amdgpu_pmu, from rocprofiler-sdk's device counting service.
#include <hsa/hsa.h>
#include <rocprofiler-sdk/registration.h>

#include <list>

#include "adapters/rocm/counting.h"
#include "base/error.h"
#include "emit/adapter_api.h"
#include "sources/amd_events.h"
#include "sources/gpus.h"

namespace weave::sources {
namespace {

using rocm::DeviceCounting;

// Counters of one block that the hardware can count at once. For others, the SDK refuses at start.
constexpr std::pair<std::string_view, uint8_t> kSlots[] = {{"", 0},   {"GRBM", 2}, {"SQ", 8},
                                                           {"TA", 2}, {"TCC", 4},  {"GL2C", 4}};
constexpr int8_t kGaugeExponent = -3;

// The SDK is set up once in a process, and its callbacks have no room for a pointer of ours.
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
    catalogue_ = amd::catalogue(static_cast<unsigned>(gpus_.size()), {1, 1, 1});
    catalogue_.description = fmt::format("{} AMD GPUs' counters", gpus_.size());
    catalogue_.slow = true;
    catalogue_.counters.clear();
    for (const auto& [block, slots] : kSlots) catalogue_.block_slots.push_back(slots);

    for (uint32_t device = 0; device < gpus_.size(); ++device) {
      for (const amd::Event& event : amd::events()) add(device, event.id, event.name, event.unit);
      for (const auto& [name, counter] : gpus_[device]->counters())
        add(device, stable_id(name), name, "");
    }
    for (const std::string& name : options.metrics) {
      if (std::ranges::count(catalogue_.counters, pmu_safe_name(name), &Counter::name) == 0)
        throw Error("these GPUs offer no counter {}{}", name,
                    caveat().empty() ? "" : "; " + caveat());
    }
    for (const std::string& name :
         options.metrics.empty() ? amd::default_events() : options.metrics)
      catalogue_.defaults.push_back(pmu_safe_name(name));
  }
  ~RocmCounters() override {
    for (DeviceCounting* gpu : gpus_) gpu->stop();
  }

  void select(std::span<const Selection> selections) override {
    selections_.assign(selections.begin(), selections.end());
    for (uint32_t device = 0; device < gpus_.size(); ++device) {
      std::set<const rocm::SdkCounter*> wanted;
      for (const Selection& selection : selections) {
        if (const rocm::SdkCounter* counter =
                selection.device == device ? counter_of(selection) : nullptr)
          wanted.insert(counter);
      }
      as_error([&] { gpus_[device]->count(wanted); });
    }
  }

  void read(std::vector<Reading>& readings) override {
    for (uint32_t device = 0; device < gpus_.size(); ++device) {
      as_error([&] { gpus_[device]->sample(); });
      const uint64_t now = now_ns();
      for (const Selection& selection : selections_) {
        if (selection.device != device) continue;
        const rocm::SdkCounter* counter = counter_of(selection);
        readings.push_back({selection, now,
                            counter != nullptr
                                ? gpus_[device]->value(*counter, place_of(selection.config1))
                                : std::nullopt});
      }
    }
  }

  std::string caveat() const override { return sees_all_queues_ ? "" : amd::kWhyNoSq; }

 private:
  static void as_error(const auto& step) {
    try {
      step();
    } catch (const std::runtime_error& error) {
      throw Error("{}", error.what());
    }
  }

  static std::optional<rocm::Place> place_of(uint64_t config1) {
    if (amd::selects_whole_gpu(config1)) return std::nullopt;
    return rocm::Place{config1 & 0xff, config1 >> 8 & 0xff, config1 >> 16 & 0xff,
                       config1 >> 24 & 0xff};
  }

  const rocm::SdkCounter* counter_of(const Selection& selection) const {
    return gpus_[selection.device]->find(catalogue_.find(selection.id)->name);
  }

  void add(uint32_t device, uint32_t id, const std::string& name, const std::string& unit) {
    const rocm::SdkCounter* own = gpus_[device]->find(name);
    if (own == nullptr || name != pmu_safe_name(name) || (!sees_all_queues_ && own->needs_queue))
      return;
    auto counter = std::ranges::find(catalogue_.counters, name, &Counter::name);
    if (counter == catalogue_.counters.end()) {
      Counter& added =
          catalogue_.add(name, unit, own->description.substr(0, own->description.find(". ")),
                         own->is_gauge ? Kind::kGauge : Kind::kCounter,
                         own->is_gauge ? kGaugeExponent : int8_t{0});
      added.id = id;
      const auto* block =
          std::ranges::find(kSlots, own->block, [](const auto& entry) { return entry.first; });
      added.block = static_cast<uint8_t>(block == std::end(kSlots) ? 0 : block - kSlots);
      for (const size_t size : own->sizes)
        added.term_max.push_back(static_cast<uint16_t>(std::min<size_t>(size, 256) - 1));
      added.term_max.insert(added.term_max.end(), {0, 1, 1});
      counter = catalogue_.counters.end() - 1;
    }
    if (std::ranges::count(counter->devices, device) == 0) counter->devices.push_back(device);
  }

  bool sees_all_queues_ = amd::kfd_has_profiler();
  std::vector<DeviceCounting*> gpus_;
  std::vector<Selection> selections_;
};

}  // namespace
}  // namespace weave::sources

weave::sources::Source* weave_open_source(const weave::sources::PluginOptions& options) {
  return new weave::sources::RocmCounters(options);
}
