#include "counters/sources/plugins/pm_sampling.h"

#include <cupti_target.h>

#include <utility>

#include "base/error.h"
#include "base/strings.h"

// Each CUPTI function takes one struct, which holds its size, the arguments and the results.
// CUPTI_CALL declares such a struct as `p`, runs the assignments that follow the type, calls the
// function, and declares its status as `result`. CUPTI_CHECKED throws if that is a failure, and
// otherwise evaluates to the struct.
#define CUPTI_CALL(function, Type, ...) \
  Type p = [&] {                        \
    Type p{};                           \
    p.structSize = Type##_STRUCT_SIZE;  \
    __VA_ARGS__;                        \
    return p;                           \
  }();                                  \
  const CUptiResult result = function(&p)
#define CUPTI_CHECKED(function, Type, ...)   \
  [&] {                                      \
    CUPTI_CALL(function, Type, __VA_ARGS__); \
    check(result, #function);                \
    return p;                                \
  }()

namespace weave::sources {
namespace {

constexpr size_t kDeviceBufferBytes = size_t{64} << 20;
constexpr uint32_t kSamplesPerDecode = 2048;

const char* remedy_for(CUptiResult result) {
  switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
      return "; use sudo, or load nvidia with NVreg_RestrictProfilingToAdminUsers=0";
    case CUPTI_ERROR_HARDWARE_BUSY:
      return "; another profiler has the counters, such as DCGM ('dcgmi profile --pause')";
    case CUPTI_ERROR_NOT_SUPPORTED:
      return "; PM sampling by time needs GA10x, Hopper or later, without MIG or vGPU";
    default:
      return "";
  }
}

}  // namespace

void check(CUptiResult result, const char* what) {
  if (result == CUPTI_SUCCESS) return;
  const char* name = "an unknown error";
  cuptiGetResultString(result, &name);
  throw Error("{}: {}{}", what, name, remedy_for(result));
}

// The constructor delegates, so that the destructor runs if it throws.
PmMetrics::PmMetrics(const std::string& chip, const std::vector<uint8_t>& availability,
                     std::vector<std::string> metrics)
    : PmMetrics() {
  own_names_ = std::move(metrics);
  for (const std::string& name : own_names_) names.push_back(name.c_str());
  host_ = CUPTI_CHECKED(
              cuptiProfilerHostInitialize, CUpti_Profiler_Host_Initialize_Params,
              p.profilerType = CUPTI_PROFILER_TYPE_PM_SAMPLING, p.pChipName = chip.c_str(),
              p.pCounterAvailabilityImage = availability.empty() ? nullptr : availability.data())
              .pHostObject;
  CUPTI_CALL(cuptiProfilerHostConfigAddMetrics, CUpti_Profiler_Host_ConfigAddMetrics_Params,
             p.pHostObject = host_, p.ppMetricNames = names.data(), p.numMetrics = names.size());
  if (result != CUPTI_SUCCESS)
    throw Error(
        "{} cannot sample {}; 'ncu --query-metrics-collection pmsampling' lists what it can", chip,
        join(own_names_, ", "));
  config.resize(CUPTI_CHECKED(cuptiProfilerHostGetConfigImageSize,
                              CUpti_Profiler_Host_GetConfigImageSize_Params, p.pHostObject = host_)
                    .configImageSize);
  CUPTI_CHECKED(cuptiProfilerHostGetConfigImage, CUpti_Profiler_Host_GetConfigImage_Params,
                p.pHostObject = host_, p.configImageSize = config.size(),
                p.pConfigImage = config.data());
  const size_t passes =
      CUPTI_CHECKED(cuptiProfilerHostGetNumOfPasses, CUpti_Profiler_Host_GetNumOfPasses_Params,
                    p.configImageSize = config.size(), p.pConfigImage = config.data())
          .numOfPasses;
  if (passes > 1)
    throw Error("these metrics need {} passes, and sampling has one; ask for fewer", passes);
}

PmMetrics::~PmMetrics() {
  CUpti_Profiler_Host_Deinitialize_Params p = {CUpti_Profiler_Host_Deinitialize_Params_STRUCT_SIZE,
                                               nullptr, host_};
  if (host_ != nullptr) cuptiProfilerHostDeinitialize(&p);
}

void PmMetrics::evaluate(const std::vector<uint8_t>& image, size_t sample,
                         std::vector<double>& values) {
  values.resize(names.size());
  CUPTI_CHECKED(cuptiProfilerHostEvaluateToGpuValues,
                CUpti_Profiler_Host_EvaluateToGpuValues_Params, p.pHostObject = host_,
                p.pCounterDataImage = image.data(), p.counterDataImageSize = image.size(),
                p.rangeIndex = sample, p.ppMetricNames = names.data(), p.numMetrics = names.size(),
                p.pMetricValues = values.data());
}

PmDevice::PmDevice(size_t device) : index(device) {
  chip =
      CUPTI_CHECKED(cuptiDeviceGetChipName, CUpti_Device_GetChipName_Params, p.deviceIndex = index)
          .pChipName;
  // The first call tells us the size of the image, and the second fills it in.
  for (int call = 0; call < 2; ++call) {
    availability.resize(
        CUPTI_CHECKED(
            cuptiPmSamplingGetCounterAvailability, CUpti_PmSampling_GetCounterAvailability_Params,
            p.deviceIndex = index, p.counterAvailabilityImageSize = availability.size(),
            p.pCounterAvailabilityImage = availability.empty() ? nullptr : availability.data())
            .counterAvailabilityImageSize);
  }
}

// The constructor delegates, so that the destructor runs if it throws.
PmSampler::PmSampler(const PmDevice& device, const std::vector<std::string>& metrics,
                     uint64_t interval_ns)
    : PmSampler(device, metrics) {
  object_ = CUPTI_CHECKED(cuptiPmSamplingEnable, CUpti_PmSampling_Enable_Params,
                          p.deviceIndex = device.index)
                .pPmSamplingObject;
  CUPTI_CHECKED(cuptiPmSamplingSetConfig, CUpti_PmSampling_SetConfig_Params,
                p.pPmSamplingObject = object_, p.configSize = metrics_.config.size(),
                p.pConfig = metrics_.config.data(), p.hardwareBufferSize = kDeviceBufferBytes,
                p.samplingInterval = interval_ns,
                p.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL);
  image_.resize(
      CUPTI_CHECKED(cuptiPmSamplingGetCounterDataSize, CUpti_PmSampling_GetCounterDataSize_Params,
                    p.pPmSamplingObject = object_, p.pMetricNames = metrics_.names.data(),
                    p.numMetrics = metrics_.names.size(), p.maxSamples = kSamplesPerDecode)
          .counterDataSize);
  clear_image();
  CUPTI_CHECKED(cuptiPmSamplingStart, CUpti_PmSampling_Start_Params, p.pPmSamplingObject = object_);
  started_ = true;
}

PmSampler::~PmSampler() {
  CUpti_PmSampling_Stop_Params stop = {CUpti_PmSampling_Stop_Params_STRUCT_SIZE, nullptr, object_};
  CUpti_PmSampling_Disable_Params disable = {CUpti_PmSampling_Disable_Params_STRUCT_SIZE, nullptr,
                                             object_};
  if (started_) cuptiPmSamplingStop(&stop);
  if (object_ != nullptr) cuptiPmSamplingDisable(&disable);
}

void PmSampler::clear_image() {
  CUPTI_CHECKED(cuptiPmSamplingCounterDataImageInitialize,
                CUpti_PmSampling_CounterDataImage_Initialize_Params, p.pPmSamplingObject = object_,
                p.counterDataSize = image_.size(), p.pCounterData = image_.data());
}

bool PmSampler::drain(const Visit& visit) {
  // If the GPU samples faster than we decode, we must still return, and report the overflow later.
  constexpr int kMostDecodes = 16;
  std::vector<double> values;
  for (int decodes = 0; decodes < kMostDecodes; ++decodes) {
    CUPTI_CALL(cuptiPmSamplingDecodeData, CUpti_PmSampling_DecodeData_Params,
               p.pPmSamplingObject = object_, p.pCounterDataImage = image_.data(),
               p.counterDataImageSize = image_.size());
    if (p.overflow != 0 || result == CUPTI_ERROR_OUT_OF_MEMORY) return false;
    check(result, "cuptiPmSamplingDecodeData");
    const size_t count =
        CUPTI_CHECKED(cuptiPmSamplingGetCounterDataInfo, CUpti_PmSampling_GetCounterDataInfo_Params,
                      p.pCounterDataImage = image_.data(), p.counterDataImageSize = image_.size())
            .numCompletedSamples;
    for (size_t sample = 0; sample < count; ++sample) {
      const auto times =
          CUPTI_CHECKED(cuptiPmSamplingCounterDataGetSampleInfo,
                        CUpti_PmSampling_CounterData_GetSampleInfo_Params,
                        p.pPmSamplingObject = object_, p.pCounterDataImage = image_.data(),
                        p.counterDataImageSize = image_.size(), p.sampleIndex = sample);
      metrics_.evaluate(image_, sample, values);
      visit(times.startTimestamp, times.endTimestamp, values);
    }
    clear_image();
    if (p.decodeStopReason != CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL) break;
  }
  return true;
}

}  // namespace weave::sources
