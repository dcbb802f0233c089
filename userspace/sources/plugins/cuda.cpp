// nvgpu_pmu, from CUPTI's PM sampling.
#include <cupti.h>
#include <cupti_profiler_target.h>

#include <cmath>
#include <map>

#include "base/error.h"
#include "emit/adapter_api.h"
#include "sources/gpus.h"
#include "sources/plugins/cuda_metrics.h"
#include "sources/plugins/pm_sampling.h"

namespace weave::sources {
namespace {

constexpr uint64_t kDefaultIntervalNs = 100'000;
constexpr int8_t kGaugeExponent = -3;

class CudaCounters : public Source {
 public:
  explicit CudaCounters(const PluginOptions& options) {
    const uint64_t interval = options.sampling_interval.count() != 0
                                  ? static_cast<uint64_t>(options.sampling_interval.count())
                                  : kDefaultIntervalNs;
    catalogue_.pmu = "nvgpu_pmu";
    catalogue_.description = "NVIDIA GPUs' counters";
    catalogue_.device_term = "gpus";
    catalogue_.slow = true;
    catalogue_.own_interval_ns = interval;
    // All of them, numbered as NVML does, whichever the job is to see.
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
    int count = 0;
    CUresult status = cuInit(0);
    if (status == CUDA_SUCCESS) status = cuDeviceGetCount(&count);
    if (status != CUDA_SUCCESS || count == 0)
      throw Error("CUDA finds no GPU (its status is {}); check nvidia-smi",
                  static_cast<int>(status));
    CUpti_Profiler_Initialize_Params initialize = {CUpti_Profiler_Initialize_Params_STRUCT_SIZE,
                                                   nullptr};
    check(cuptiProfilerInitialize(&initialize), "cuptiProfilerInitialize");
    for (int i = 0; i < count; ++i) {
      gpus_.push_back({PmDevice(static_cast<size_t>(i))});
      catalogue_.devices.push_back(fmt::format("gpu{}", i));
    }

    for (const CudaMetric& known : kCudaMetrics) {
      if (options.metrics.empty() || std::ranges::count(options.metrics, known.name) != 0)
        add_metric(known, !options.metrics.empty());
    }
    for (const std::string& metric : options.metrics) {
      if (std::ranges::count(kCudaMetrics, metric, &CudaMetric::name) != 0) continue;
      const char* unit = metric.find(".pct") != std::string::npos     ? "%"
                         : metric.find("_bytes") == std::string::npos ? ""
                         : metric.ends_with(".per_second")            ? "B/s"
                                                                      : "bytes";
      add_metric({pmu_safe_name(metric), metric, unit, metric}, true);
    }
    if (catalogue_.counters.empty())
      throw Error("{} can sample none of the default metrics", gpus_[0].device.chip);
  }

  void select(std::span<const Selection> selections) override {
    for (uint32_t index = 0; index < gpus_.size(); ++index) {
      Gpu& gpu = gpus_[index];
      std::vector<uint32_t> ids;
      for (const Selection& selection : selections) {
        if (selection.device == index && metrics_.contains({selection.id, index}))
          ids.push_back(selection.id);
      }
      std::ranges::sort(ids);
      if (ids != gpu.ids) gpu.sampler.reset();
      gpu.ids = std::move(ids);
      if (!gpu.sampler && !gpu.ids.empty()) start(gpu);
    }
  }

  void read(std::vector<Reading>& readings) override {
    for (Gpu& gpu : gpus_) {
      if (gpu.ids.empty()) continue;
      if (!gpu.sampler) start(gpu);
      const auto device = static_cast<uint32_t>(gpu.device.index);
      const size_t first = readings.size();
      const bool whole =
          gpu.sampler->drain([&](uint64_t start, uint64_t end, std::span<const double> values) {
            if (std::exchange(gpu.fresh, false)) add_sample(gpu, start, values, 0, readings);
            add_sample(gpu, end, values, 1, readings);
          });
      to_boottime(gpu, std::span(readings).subspan(first));
      if (whole) continue;
      ++overflows_;
      gpu.sampler.reset();
      for (const uint32_t id : gpu.ids)
        readings.push_back({{id, 0, device}, now_ns(), std::nullopt});
    }
  }

  std::string caveat() const override {
    return overflows_ == 0
               ? ""
               : fmt::format(
                     "the device's buffer overflowed {} times; lower --gpu.sampling-frequency-hz",
                     overflows_);
  }

 private:
  struct Gpu {
    PmDevice device;
    std::vector<uint32_t> ids = {};
    std::unique_ptr<PmSampler> sampler = {};
    bool fresh = false;
    std::map<uint32_t, long double> totals = {};
    std::optional<uint64_t> own_offset = {};
    uint64_t latest = 0;
  };

  void add_metric(const CudaMetric& metric, bool is_needed) {
    const uint32_t id = stable_id(metric.name);
    std::vector<uint32_t> devices;
    for (const Gpu& gpu : gpus_) {
      try {
        const PmMetrics trial(gpu.device.chip, gpu.device.availability, {metric.metric});
        devices.push_back(static_cast<uint32_t>(gpu.device.index));
        metrics_[{id, devices.back()}] = metric.metric;
      } catch (const Error&) {
        if (is_needed) throw;
      }
    }
    if (devices.empty()) return;
    const bool sums = metric.metric.ends_with(".sum");
    Counter& counter =
        catalogue_.add(metric.name, metric.unit, metric.meaning,
                       sums ? Kind::kCounter : Kind::kGauge, sums ? int8_t{0} : kGaugeExponent);
    counter.id = id;
    counter.devices = std::move(devices);
  }

  void start(Gpu& gpu) {
    Words names;
    for (const uint32_t id : gpu.ids)
      names.push_back(metrics_.at({id, static_cast<uint32_t>(gpu.device.index)}));
    gpu.sampler = std::make_unique<PmSampler>(gpu.device, names, catalogue_.own_interval_ns);
    gpu.fresh = true;
  }

  // With a weight of 0, it is the baseline at the first sample's start.
  void add_sample(Gpu& gpu, uint64_t time, std::span<const double> values, int weight,
                  std::vector<Reading>& readings) {
    for (size_t i = 0; i < values.size(); ++i) {
      Reading& reading = readings.emplace_back(
          Reading{{gpu.ids[i], 0, static_cast<uint32_t>(gpu.device.index)}, time, std::nullopt});
      if (!(values[i] >= 0 && values[i] < 1e15)) continue;
      const bool gauge = catalogue_.find(gpu.ids[i])->kind == Kind::kGauge;
      reading.value =
          std::llround(gauge ? values[i] * 1000 : gpu.totals[gpu.ids[i]] += weight * values[i]);
    }
  }

  // By a fresh pair of clock readings. Should the samples prove not to be on CUPTI's clock, the
  // newest is taken to be from now, and the least such delay is kept.
  static void to_boottime(Gpu& gpu, std::span<Reading> readings) {
    constexpr uint64_t kPlausibleNs = 60'000'000'000;
    if (readings.empty()) return;
    uint64_t cupti = 0;
    check(cuptiGetTimestamp(&cupti), "cuptiGetTimestamp");
    const uint64_t now = now_ns(), newest = readings.back().time;
    if (cupti - newest + kPlausibleNs > 2 * kPlausibleNs &&
        (!gpu.own_offset || newest + *gpu.own_offset > now))
      gpu.own_offset = now - newest;
    for (Reading& reading : readings)
      reading.time = gpu.latest =
          std::clamp(reading.time + gpu.own_offset.value_or(now - cupti), gpu.latest, now);
  }

  std::vector<Gpu> gpus_;
  std::map<std::pair<uint32_t, uint32_t>, std::string> metrics_;  // By id and device.
  uint64_t overflows_ = 0;
};

}  // namespace
}  // namespace weave::sources

weave::sources::Source* weave_open_source(const weave::sources::PluginOptions& options) {
  return new weave::sources::CudaCounters(options);
}
