// The plugin for weave_nvml: the power, clocks and memory of NVIDIA GPUs. NVML comes with the
// driver and not with the toolkit, so we look its functions up at run time and need no header.
#include <dlfcn.h>

#include "base/clock.h"
#include "base/error.h"
#include "counters/sources/plugins.h"

namespace weave::sources {
namespace {

using Device = struct OpaqueDevice*;

// The counters are added to the catalog in this order.
enum Id : uint32_t {
  kPower,
  kEnergy,
  kGfxClock,
  kMemoryClock,
  kVram,
  kLoad,
  kMemoryLoad,
  kTemperature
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
    for (unsigned i = 0; i < count; ++i) call("nvmlDeviceGetHandleByIndex_v2", i, &devices_[i]);
    catalog_.add_numbered_devices("gpu", count);
    catalog_.pmu = "weave_nvml";
    catalog_.description = "NVIDIA GPUs' firmware";
    catalog_.device_term = "gpus";
    catalog_.slow = true;
    catalog_.add("power", "W", "Power of the board, as the driver averages it", Kind::kGauge, -3);
    catalog_.add("energy", "J", "Energy of the board", Kind::kCounter, -3);
    catalog_.add("gfx_clock", "MHz", "The SMs' clock", Kind::kGauge);
    catalog_.add("memory_clock", "MHz", "The memory's clock", Kind::kGauge);
    catalog_.add("vram_used", "bytes", "Video memory in use", Kind::kGauge);
    catalog_.add("load", "%", "Time with a kernel running", Kind::kGauge);
    catalog_.add("memory_load", "%", "Time with memory being read or written", Kind::kGauge);
    catalog_.add("temperature", "C", "Of the die", Kind::kGauge);
    // We offer a counter only on the GPUs that can read it.
    for (Counter& counter : catalog_.counters) {
      for (uint32_t i = 0; i < count; ++i) {
        if (value_of(counter.id, devices_[i])) counter.add_device(i);
      }
    }
    std::erase_if(catalog_.counters,
                  [](const Counter& counter) { return counter.devices.empty(); });
  }
  ~Nvml() override { call("nvmlShutdown"); }

  void read(std::vector<Reading>& readings) override {
    for (const CounterRef& counter : selected_)
      readings.push_back({.of = counter,
                          .time = now_ns(),
                          .value = value_of(counter.id, devices_[counter.device])});
  }

 private:
  // Returns NVML's status, in which 0 is success, or -1 if this driver lacks the function.
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    void* function = dlsym(library_, name);
    return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...)
                               : -1;
  }

  // Calls a function whose last argument points to its result, which is `Fields` numbers of type T,
  // and returns the number at index `field`.
  template <class T, size_t Fields = 1, class... Arguments>
  std::optional<uint64_t> query(size_t field, const char* name, Arguments... arguments) const {
    T result[Fields] = {};
    if (call(name, arguments..., result) != 0) return std::nullopt;
    return result[field];
  }

  std::optional<uint64_t> value_of(uint32_t id, Device device) const {
    constexpr int kSmClock = 1, kMemClock = 2, kDieSensor = 0;
    if (device == nullptr) return std::nullopt;
    switch (id) {
      case kPower:
        return query<unsigned>(0, "nvmlDeviceGetPowerUsage", device);
      case kEnergy:
        return query<unsigned long long>(0, "nvmlDeviceGetTotalEnergyConsumption", device);
      case kGfxClock:
        return query<unsigned>(0, "nvmlDeviceGetClockInfo", device, kSmClock);
      case kMemoryClock:
        return query<unsigned>(0, "nvmlDeviceGetClockInfo", device, kMemClock);
      case kVram:  // The fields are the total, the free and the used bytes.
        return query<unsigned long long, 3>(2, "nvmlDeviceGetMemoryInfo", device);
      case kLoad:  // The fields are the load of the GPU and that of its memory.
      case kMemoryLoad:
        return query<unsigned, 2>(id - kLoad, "nvmlDeviceGetUtilizationRates", device);
      default:
        return query<unsigned>(0, "nvmlDeviceGetTemperature", device, kDieSensor);
    }
  }

  void* library_;
  std::vector<Device> devices_;
};

}  // namespace
}  // namespace weave::sources

weave::sources::Source* weave_open_source(const weave::sources::PluginOptions& /*options*/) {
  return new weave::sources::Nvml;
}
