#include "adapters/cuda/call_kinds.h"

namespace weave::cuda {
namespace {

using enum CallKind;

struct Rule {
  std::string_view start;  // Of the name, after its "cuda" or "cu".
  CallKind kind;
};

// The first rule that fits decides.
constexpr Rule kRules[] = {
    {"LaunchHostFunc", kStreamWaitsForOutside},
    {"StreamAddCallback", kStreamWaitsForOutside},
    {"StreamWaitValue", kStreamWaitsForOutside},
    {"StreamWaitEvent", kStreamWaitsForEvent},
    {"EventRecord", kEventRecord},
    {"IpcOpenEventHandle", kEventFromOtherProcess},
    {"EventSynchronize", kHostWaitsForEvent},
    {"StreamSynchronize", kHostWaitsForStream},
    {"DeviceSynchronize", kHostWaitsForDevice},
    {"ThreadSynchronize", kHostWaitsForDevice},
    {"CtxSynchronize", kHostWaitsForDevice},
    {"StreamBeginCapture", kBeginCapture},
    {"StreamEndCapture", kEndCapture},

    {"Launch", kKernelLaunch},
    {"GraphLaunch", kGraphLaunch},
    {"Memcpy", kCopyOrFill},
    {"Memset", kCopyOrFill},

    {"ExecutionCtxSynchronize", kMayTakeLong},
    {"WaitExternalSemaphores", kMayTakeLong},
    {"Malloc", kMayTakeLong},
    {"Free", kMayTakeLong},
    {"HostAlloc", kMayTakeLong},
    {"HostRegister", kMayTakeLong},
    {"HostUnregister", kMayTakeLong},
    {"MemAlloc", kMayTakeLong},
    {"MemFree", kMayTakeLong},
    {"MemHostAlloc", kMayTakeLong},
    {"MemHostRegister", kMayTakeLong},
    {"MemHostUnregister", kMayTakeLong},
    {"MemCreate", kMayTakeLong},
    {"MemRelease", kMayTakeLong},
    {"MemMap", kMayTakeLong},
    {"MemUnmap", kMayTakeLong},
    {"MemSetAccess", kMayTakeLong},
    {"MemPrefetch", kMayTakeLong},
    {"MemPoolTrimTo", kMayTakeLong},
    {"MemGetInfo", kMayTakeLong},
    {"IpcOpenMemHandle", kMayTakeLong},
    {"ModuleLoad", kMayTakeLong},
    {"ModuleUnload", kMayTakeLong},
    {"LibraryLoad", kMayTakeLong},
    {"LibraryUnload", kMayTakeLong},
    {"FuncLoad", kMayTakeLong},
    {"Link", kMayTakeLong},
    {"GraphInstantiate", kMayTakeLong},
    {"GraphExecUpdate", kMayTakeLong},
    {"GraphUpload", kMayTakeLong},
    {"CtxCreate", kMayTakeLong},
    {"CtxDestroy", kMayTakeLong},
    {"DevicePrimaryCtxRetain", kMayTakeLong},
    {"DeviceReset", kMayTakeLong},
    {"DeviceEnablePeerAccess", kMayTakeLong},
    {"CtxEnablePeerAccess", kMayTakeLong},
    {"GetDeviceProperties", kMayTakeLong},
};

}  // namespace

CallKind kind_of_call(std::string_view name) {
  // From CUDA 13 on, the code that nvcc makes of <<<...>>> calls __cudaLaunchKernel.
  for (const std::string_view prefix : {"__", "cuda", "cu"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  for (const Rule& rule : kRules) {
    if (name.starts_with(rule.start)) return rule.kind;
  }
  return kTrivial;
}

bool uses_per_thread_stream(std::string_view name) {
  return name.find("_ptsz") != std::string_view::npos;
}

}  // namespace weave::cuda
