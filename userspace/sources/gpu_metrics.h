// amdgpu's gpu_metrics file: a table from the firmware, laid out by its version.
#pragma once

#include <array>
#include <optional>

#include "base/file.h"

namespace weave::sources {

enum GpuMetric : uint32_t {
  kLoad,             // %
  kMemoryLoad,       // %
  kPower,            // mW
  kGfxPower,         // mW; of an APU's GPU alone
  kEnergy,           // 2^-16 J
  kGfxClock,         // MHz
  kMemoryClock,      // MHz
  kEdgeTemperature,  // Thousandths of a degree Celsius.
  kJunctionTemperature,
  kMemoryTemperature,
  kThrottling,     // 0 or 1
  kThrottleTicks,  // Rises while it is throttled.
  kGpuMetrics
};
using GpuMetrics = std::array<std::optional<uint64_t>, kGpuMetrics>;

// A field that the table lacks, or that is all ones, is left empty. Throws Error for an unknown
// version, or a table that is too short for its own.
GpuMetrics parse_gpu_metrics(Bytes table);

}  // namespace weave::sources
