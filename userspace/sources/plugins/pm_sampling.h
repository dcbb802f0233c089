// CUPTI's PM sampling on one GPU: the device samples its counters into a buffer, with their times.
#pragma once

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>

#include <functional>
#include <span>

#include "base/words.h"

namespace weave::sources {

// Throws Error, with the remedy for the failures that have one.
void check(CUptiResult result, const char* what);

// Turns metrics into a configuration, and samples into values. It needs no GPU.
class PmMetrics {
 public:
  // Throws Error if the chip lacks one, or they need more than one pass.
  PmMetrics(const std::string& chip, const std::vector<uint8_t>& availability, Words names);
  ~PmMetrics();
  PmMetrics(const PmMetrics&) = delete;
  PmMetrics& operator=(const PmMetrics&) = delete;

  std::vector<uint8_t> config;
  std::vector<const char*> names;

  void evaluate(const std::vector<uint8_t>& image, size_t sample, std::vector<double>& values);

 private:
  PmMetrics() = default;

  Words own_names_;
  CUpti_Profiler_Host_Object* host_ = nullptr;
};

struct PmDevice {
  explicit PmDevice(size_t device);

  size_t index;
  std::string chip;
  std::vector<uint8_t> availability;
};

// Holds the GPU's counters for as long as it lives.
class PmSampler {
 public:
  PmSampler(const PmDevice& device, const Words& metrics, uint64_t interval_ns);
  ~PmSampler();
  PmSampler(const PmSampler&) = delete;
  PmSampler& operator=(const PmSampler&) = delete;

  // Times are on CUPTI's clock. Returns false if the device's buffer overflowed, after which this
  // sampler gives nothing more.
  using Visit = std::function<void(uint64_t start, uint64_t end, std::span<const double> values)>;
  bool drain(const Visit& visit);

 private:
  PmSampler(const PmDevice& device, const Words& metrics)
      : metrics_(device.chip, device.availability, metrics) {}
  void clear_image();

  PmMetrics metrics_;
  CUpti_PmSampling_Object* object_ = nullptr;
  bool started_ = false;
  std::vector<uint8_t> image_;
};

}  // namespace weave::sources
