// Wraps CUPTI's PM sampling, in which a GPU samples its own counters into a buffer and stamps each
// sample with its time.
#pragma once

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace weave::sources {

// Throws Error unless `result` is success. The message gives the remedy where we know one.
void check(CUptiResult result, const char* what);

// Turns the names of metrics into a configuration for the GPU, and the GPU's samples into values of
// those metrics. It needs no GPU itself.
class PmMetrics {
 public:
  // Throws Error if the chip lacks one of the metrics, or if they need more than one pass.
  PmMetrics(const std::string& chip, const std::vector<uint8_t>& availability,
            std::vector<std::string> metrics);
  ~PmMetrics();
  PmMetrics(const PmMetrics&) = delete;
  PmMetrics& operator=(const PmMetrics&) = delete;

  std::vector<uint8_t> config;
  std::vector<const char*> names;  // These point into own_names_, in the form that CUPTI takes.

  // Sets `values` to the value of each metric in one sample of the decoded `image`.
  void evaluate(const std::vector<uint8_t>& image, size_t sample, std::vector<double>& values);

 private:
  PmMetrics() = default;

  std::vector<std::string> own_names_;
  CUpti_Profiler_Host_Object* host_ = nullptr;
};

struct PmDevice {
  explicit PmDevice(size_t device);

  size_t index;
  std::string chip;
  std::vector<uint8_t> availability;  // CUPTI's description of the counters that this GPU has.
};

// Samples one GPU. No other profiler can use the GPU's counters while this exists.
class PmSampler {
 public:
  PmSampler(const PmDevice& device, const std::vector<std::string>& metrics, uint64_t interval_ns);
  ~PmSampler();
  PmSampler(const PmSampler&) = delete;
  PmSampler& operator=(const PmSampler&) = delete;

  // drain() visits each sample that the GPU has taken since the last call. The times are on CUPTI's
  // clock. It returns false if the GPU's buffer overflowed, and the sampler is then useless.
  using Visit = std::function<void(uint64_t start, uint64_t end, std::span<const double> values)>;
  bool drain(const Visit& visit);

 private:
  PmSampler(const PmDevice& device, const std::vector<std::string>& metrics)
      : metrics_(device.chip, device.availability, metrics) {}
  void clear_image();

  PmMetrics metrics_;
  CUpti_PmSampling_Object* object_ = nullptr;
  bool started_ = false;
  std::vector<uint8_t> image_;  // CUPTI decodes the samples into this.
};

}  // namespace weave::sources
