// The events and terms of amdgpu_pmu, as AMD's own module numbers and names them.
#pragma once

#include "base/words.h"
#include "sources/source.h"

namespace weave::sources::amd {

inline constexpr const char* kPmu = "amdgpu_pmu";
inline constexpr uint32_t kGrbmCount = 0x23;
inline constexpr uint32_t kGrbmGuiActive = 0x24;
inline constexpr uint8_t kAggregateBit = 40;

// The smallest part of a GPU that has its own instance of a counter.
enum class Scope { kDevice, kShaderArray, kWorkgroupProcessor };

struct Event {
  uint32_t id;
  const char* name;
  const char* unit;
  Scope scope;
};

// Shader engines, arrays in each, and workgroup processors in each of those.
struct Shape {
  uint16_t engines, arrays, processors;
};

std::span<const Event> events();
const Event* find_event(uint64_t id);

// The instances that an event has on such a GPU.
Shape shape_of(const Event& event, Shape gpu);

constexpr bool selects_whole_gpu(uint64_t config1) {
  return config1 == 0 || (config1 >> kAggregateBit & 1) != 0;
}

// Those that are recorded unless others are named.
inline Words default_events() { return {"grbm_count", "grbm_gui_active"}; }

// Whether one process can turn counting on for the queues of others, which SQ events need.
bool kfd_has_profiler();
inline constexpr const char* kWhyNoSq =
    "this kernel's KFD lacks the profiler ioctl, so a daemon cannot see other processes' SQ "
    "events; 'perf weave record --gpu.metrics SQ_WAVES' counts them inside the program";

Catalogue catalogue(unsigned gpus, Shape shape);

}  // namespace weave::sources::amd
