// weave_nvml: power, clocks and memory of NVIDIA GPUs. NVML comes with the driver, so it is found
// at run time, and its few functions are declared here.
#include <dlfcn.h>

#include "base/error.h"
#include "emit/adapter_api.h"
#include "sources/gpus.h"

namespace weave::sources {
namespace {

using Device = struct OpaqueDevice*;

enum Id : uint32_t {
  kPower,
  kEnergy,
  kGfxClock,
  kMemoryClock,
  kVram,
  kLoad,
  kMemoryLoad,
  kTemperature,
  kIds
};

class Nvml : public Source {
 public:
  Nvml() : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW)) {
    if (library_ == nullptr) throw Error("{}; it comes with NVIDIA's driver", dlerror());
    unsigned count = 0;
    int status = call("nvmlInit_v2");
    if (status == 0) status = call("nvmlDeviceGetCount_v2", &count);
    if (status != 0 || count == 0)
      throw Error("NVML finds no GPU (its status is {}); check nvidia-smi", status);
    devices_.resize(count);
    for (unsigned i = 0; i < count; ++i) {
      call("nvmlDeviceGetHandleByIndex_v2", i, &devices_[i]);
      catalogue_.devices.push_back(fmt::format("gpu{}", i));
    }
    catalogue_.pmu = "weave_nvml";
    catalogue_.description = "NVIDIA GPUs' firmware";
    catalogue_.device_term = "gpus";
    catalogue_.slow = true;
    catalogue_.add("power", "W", "Power of the board, as the driver averages it", Kind::kGauge, -3);
    catalogue_.add("energy", "J", "Energy of the board", Kind::kCounter, -3);
    catalogue_.add("gfx_clock", "MHz", "The SMs' clock", Kind::kGauge);
    catalogue_.add("memory_clock", "MHz", "The memory's clock", Kind::kGauge);
    catalogue_.add("vram_used", "bytes", "Video memory in use", Kind::kGauge);
    catalogue_.add("load", "%", "Time with a kernel running", Kind::kGauge);
    catalogue_.add("memory_load", "%", "Time with memory being read or written", Kind::kGauge);
    catalogue_.add("temperature", "C", "Of the die", Kind::kGauge);
    for (Counter& counter : catalogue_.counters) {
      for (uint32_t i = 0; i < count; ++i) {
        if (value_of(counter.id, devices_[i])) counter.devices.push_back(i);
      }
    }
    std::erase_if(catalogue_.counters,
                  [](const Counter& counter) { return counter.devices.empty(); });
  }
  ~Nvml() override { call("nvmlShutdown"); }

  void select(std::span<const Selection> selections) override {
    selections_.assign(selections.begin(), selections.end());
  }

  void read(std::vector<Reading>& readings) override {
    for (const Selection& selection : selections_)
      readings.push_back({selection, now_ns(), value_of(selection.id, devices_[selection.device])});
  }

 private:
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    void* function = dlsym(library_, name);
    return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...)
                               : -1;
  }

  std::optional<uint64_t> value_of(uint32_t id, Device device) const {
    constexpr int kSmClock = 1, kMemClock = 2, kDie = 0;
    unsigned small[2] = {};            // Utilisation: of the GPU, of its memory.
    unsigned long long large[3] = {};  // Memory: total, free, used.
    const auto if_ok = [](int status, const auto& value) {
      return status == 0 ? std::optional<uint64_t>(value) : std::nullopt;
    };
    if (device == nullptr) return std::nullopt;
    switch (id) {
      case kPower:
        return if_ok(call("nvmlDeviceGetPowerUsage", device, small), small[0]);
      case kEnergy:
        return if_ok(call("nvmlDeviceGetTotalEnergyConsumption", device, large), large[0]);
      case kGfxClock:
      case kMemoryClock:
        return if_ok(
            call("nvmlDeviceGetClockInfo", device, id == kGfxClock ? kSmClock : kMemClock, small),
            small[0]);
      case kVram:
        return if_ok(call("nvmlDeviceGetMemoryInfo", device, large), large[2]);
      case kLoad:
      case kMemoryLoad:
        return if_ok(call("nvmlDeviceGetUtilizationRates", device, small), small[id - kLoad]);
      default:
        return if_ok(call("nvmlDeviceGetTemperature", device, kDie, small), small[0]);
    }
  }

  void* library_;
  std::vector<Device> devices_;
  std::vector<Selection> selections_;
};

}  // namespace
}  // namespace weave::sources

weave::sources::Source* weave_open_source(const weave::sources::PluginOptions& /*options*/) {
  return new weave::sources::Nvml;
}
