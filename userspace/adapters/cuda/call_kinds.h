// Sorts the functions of CUDA's runtime and driver by what the adapter does at a call of them. It
// goes by their names, so it also knows those of a CUDA that is newer than our headers.
#pragma once

#include <cstdint>
#include <string_view>

namespace weave::cuda {

enum class CallKind : uint8_t {
  // These are not recorded, unless all calls are asked for.
  kTrivial,
  kEventRecord,
  kEventFromOtherProcess,
  // These are recorded.
  kMayTakeLong,  // It allocates, loads code, builds a graph, or sets up a context.
  kKernelLaunch,
  kGraphLaunch,  // This and the next may be empty, and then have no record.
  kCopyOrFill,
  kBeginCapture,
  kEndCapture,
  kHostWaitsForEvent,
  kHostWaitsForStream,
  kHostWaitsForDevice,
  kStreamWaitsForEvent,
  kStreamWaitsForOutside,
};

constexpr bool is_recorded(CallKind kind) { return kind >= CallKind::kMayTakeLong; }
constexpr bool gives_work(CallKind kind) {
  return kind == CallKind::kKernelLaunch || kind == CallKind::kGraphLaunch ||
         kind == CallKind::kCopyOrFill;
}

// `name` is CUPTI's name for the callback, such as "cudaLaunchKernel_ptsz_v7000".
CallKind kind_of_call(std::string_view name);

// Whether the function means the calling thread's own stream by the null stream.
bool uses_per_thread_stream(std::string_view name);

}  // namespace weave::cuda
