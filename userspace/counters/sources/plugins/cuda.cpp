// The plugin for nvgpu_pmu: the hardware counters of NVIDIA GPUs, from CUPTI's PM sampling.
#include <cupti.h>
#include <cupti_profiler_target.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <list>
#include <map>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "counters/sources/plugins.h"
#include "counters/sources/plugins/cuda_metrics.h"
#include "counters/sources/plugins/pm_sampling.h"

namespace weave::sources {
namespace {

constexpr uint64_t kDefaultIntervalNs = 100'000;
// Readings are integers, so gauges are given in thousandths.
constexpr int8_t kGaugeExponent = -3;
constexpr double kGaugeFactor = 1000;
// A value that is negative, NaN or at least this large is not a real count, and becomes a gap.
constexpr double kImplausibleValue = 1e15;

// CUDA reads these variables when it starts. We want every GPU, numbered as NVML numbers them,
// whichever GPUs the job is meant to see.
void make_all_gpus_visible() {
  unsetenv("CUDA_VISIBLE_DEVICES");
  setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
}

// Returns the number of GPUs.
size_t start_cuda() {
  int count = 0;
  CUresult status = cuInit(0);
  if (status == CUDA_SUCCESS) status = cuDeviceGetCount(&count);
  if (status != CUDA_SUCCESS || count == 0)
    throw Error("CUDA finds no GPU (its status is {}); check nvidia-smi", static_cast<int>(status));
  CUpti_Profiler_Initialize_Params initialize = {CUpti_Profiler_Initialize_Params_STRUCT_SIZE,
                                                 nullptr};
  check(cuptiProfilerInitialize(&initialize), "cuptiProfilerInitialize");
  return static_cast<size_t>(count);
}

bool is_default_metric(std::string_view name) {
  return std::ranges::count(kCudaMetrics, name, &CudaMetric::name) != 0;
}

const char* unit_of(std::string_view cupti_name) {
  if (cupti_name.find(".pct") != std::string_view::npos) return "%";
  if (cupti_name.find("_bytes") == std::string_view::npos) return "";
  return cupti_name.ends_with(".per_second") ? "B/s" : "bytes";
}

// Converts the times of one GPU's samples to CLOCK_BOOTTIME.
//
// The samples should be on CUPTI's clock, and then a fresh reading of both clocks gives the offset.
// If the newest sample is more than a minute away from CUPTI's time, they are on some other clock.
// We then assume that the newest sample was taken just now, and keep the smallest offset that this
// has given so far. Either way, the times never go backwards or into the future.
class SampleClock {
 public:
  void convert(std::span<Reading> readings) {
    constexpr uint64_t kPlausibleNs = 60'000'000'000;
    if (readings.empty()) return;
    uint64_t cupti_now = 0;
    check(cuptiGetTimestamp(&cupti_now), "cuptiGetTimestamp");
    const uint64_t now = now_ns(), newest = readings.back().time;
    // The subtraction wraps around, so this tests the distance in both directions.
    const bool is_other_clock = cupti_now - newest + kPlausibleNs > 2 * kPlausibleNs;
    if (is_other_clock && (!guessed_offset_ || newest + *guessed_offset_ > now))
      guessed_offset_ = now - newest;
    const uint64_t offset = guessed_offset_.value_or(now - cupti_now);
    for (Reading& reading : readings)
      reading.time = latest_ = std::clamp(reading.time + offset, latest_, now);
  }

 private:
  std::optional<uint64_t> guessed_offset_;
  uint64_t latest_ = 0;
};

class CudaCounters : public Source {
 public:
  explicit CudaCounters(const PluginOptions& options) {
    catalog_.pmu = "nvgpu_pmu";
    catalog_.description = "NVIDIA GPUs' counters";
    catalog_.device_term = "gpus";
    catalog_.slow = true;
    const auto interval_ns = static_cast<uint64_t>(options.sampling_interval.count());
    catalog_.own_interval_ns = interval_ns != 0 ? interval_ns : kDefaultIntervalNs;
    make_all_gpus_visible();
    const size_t count = start_cuda();
    for (uint32_t index = 0; index < count; ++index) gpus_.emplace_back(index);
    catalog_.add_numbered_devices("gpu", count);

    const bool are_named = !options.metrics.empty();
    for (const CudaMetric& known : kCudaMetrics) {
      if (!are_named || std::ranges::count(options.metrics, known.name) != 0)
        add_metric(known, /*is_required=*/are_named);
    }
    for (const std::string& cupti_name : options.metrics) {
      if (is_default_metric(cupti_name)) continue;
      add_metric({.name = catalog::pmu_safe_name(cupti_name),
                  .cupti_name = cupti_name,
                  .unit = unit_of(cupti_name),
                  .meaning = cupti_name},
                 /*is_required=*/true);
    }
    if (catalog_.counters.empty())
      throw Error("{} can sample none of the default metrics", gpus_.front().device.chip);
  }

  // A GPU's sampler is restarted only if its own set of counters changes.
  void select(std::span<const CounterRef> counters) override {
    for (Gpu& gpu : gpus_) {
      std::vector<uint32_t> ids;
      for (const CounterRef& counter : counters) {
        if (counter.device == gpu.index && gpu.metrics.contains(counter.id))
          ids.insert(std::upper_bound(ids.begin(), ids.end(), counter.id), counter.id);
      }
      if (ids != gpu.selected_ids) gpu.sampler.reset();
      gpu.selected_ids = std::move(ids);
      if (!gpu.sampler && !gpu.selected_ids.empty()) start_sampler(gpu);
    }
  }

  void read(std::vector<Reading>& readings) override {
    for (Gpu& gpu : gpus_) {
      if (!gpu.selected_ids.empty()) drain(gpu, readings);
    }
  }

  std::string caveat() const override {
    if (overflows_ == 0) return "";
    return fmt::format("the device's buffer overflowed {} times; lower --gpu.sampling-frequency-hz",
                       overflows_);
  }

 private:
  struct SampledMetric {
    std::string cupti_name;
    long double total = 0;  // For a counter, this is the sum of all samples so far.
  };
  struct Gpu {
    explicit Gpu(uint32_t number) : index(number), device(number) {}

    uint32_t index;
    PmDevice device;
    std::map<uint32_t, SampledMetric> metrics;  // Those that this GPU can sample, by id.
    std::vector<uint32_t> selected_ids;  // These are sorted, and so are each sample's values.
    std::optional<PmSampler> sampler;
    bool needs_baseline = false;  // The sampler has given no sample yet.
    SampleClock clock;
  };

  // If the metric is required, every GPU must have it.
  void add_metric(const CudaMetric& metric, bool is_required) {
    const uint32_t id = catalog::stable_id(metric.name);
    const std::string cupti_name(metric.cupti_name);
    std::vector<uint32_t> devices;
    for (Gpu& gpu : gpus_) {
      try {
        const PmMetrics trial(gpu.device.chip, gpu.device.availability, {cupti_name});
        devices.push_back(gpu.index);
        gpu.metrics[id].cupti_name = cupti_name;
      } catch (const Error&) {
        if (is_required) throw;
      }
    }
    if (devices.empty()) return;
    const bool is_sum = cupti_name.ends_with(".sum");
    Counter& counter =
        catalog_.add(metric.name, metric.unit, metric.meaning,
                     is_sum ? Kind::kCounter : Kind::kGauge, is_sum ? int8_t{0} : kGaugeExponent);
    counter.id = id;
    counter.devices = std::move(devices);
  }

  void start_sampler(Gpu& gpu) {
    std::vector<std::string> names;
    names.reserve(gpu.selected_ids.size());
    for (const uint32_t id : gpu.selected_ids) names.push_back(gpu.metrics[id].cupti_name);
    gpu.sampler.emplace(gpu.device, names, catalog_.own_interval_ns);
    gpu.needs_baseline = true;
  }

  // An overflow leaves a gap, and the next read starts a new sampler.
  void drain(Gpu& gpu, std::vector<Reading>& readings) {
    if (!gpu.sampler) start_sampler(gpu);
    const size_t first = readings.size();
    const bool is_complete =
        gpu.sampler->drain([&](uint64_t start, uint64_t end, std::span<const double> values) {
          if (std::exchange(gpu.needs_baseline, false))
            append_sample(gpu, start, values, /*is_baseline=*/true, readings);
          append_sample(gpu, end, values, /*is_baseline=*/false, readings);
        });
    gpu.clock.convert(std::span(readings).subspan(first));
    if (is_complete) return;
    ++overflows_;
    gpu.sampler.reset();
    for (const uint32_t id : gpu.selected_ids)
      readings.push_back({.of = {.id = id, .device = gpu.index}, .time = now_ns(), .value = {}});
  }

  // A sample holds the increase over its own interval, which we add to the running total. The first
  // sample also needs a baseline: a reading at its start, of the total before that increase.
  void append_sample(Gpu& gpu, uint64_t time, std::span<const double> values, bool is_baseline,
                     std::vector<Reading>& readings) {
    for (size_t i = 0; i < values.size(); ++i) {
      const uint32_t id = gpu.selected_ids[i];
      std::optional<uint64_t> value;
      if (values[i] >= 0 && values[i] < kImplausibleValue) {
        if (catalog_.find(id)->kind == Kind::kGauge) {
          value = std::llround(values[i] * kGaugeFactor);
        } else {
          value = std::llround(gpu.metrics[id].total += is_baseline ? 0 : values[i]);
        }
      }
      readings.push_back({.of = {.id = id, .device = gpu.index}, .time = time, .value = value});
    }
  }

  std::list<Gpu> gpus_;
  uint64_t overflows_ = 0;
};

}  // namespace
}  // namespace weave::sources

weave::sources::Source* weave_open_source(const weave::sources::PluginOptions& options) {
  return new weave::sources::CudaCounters(options);
}
