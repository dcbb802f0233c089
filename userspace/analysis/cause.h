// Why a thread was not giving its device work.
#pragma once

#include "symbols/stacks.h"

namespace weave::analysis {

enum class Cause : uint8_t {
  kDeviceDependency,
  kLaunchLatency,
  kCpuStarved,
  kApiCall,
  kDiskWait,
  kNetworkWait,
  kIpcWait,
  kLockWait,
  kSleep,
  kHostCompute,
  kUnknown,
};

struct CauseName {
  const char* key;
  const char* phrase;  // Follows "48 % of that".
};

inline constexpr CauseName kCauses[] = {
    {"device_dependency", "waiting for another device"},
    {"launch_latency", "between a launch and its start"},
    {"cpu_starved", "waiting for a CPU"},
    {"api_call", "inside the GPU runtime"},
    {"disk_wait", "waiting for the disk"},
    {"network_wait", "waiting for the network"},
    {"ipc_wait", "waiting on a pipe or a local socket"},
    {"lock_wait", "waiting for a lock"},
    {"sleep", "asleep"},
    {"host_compute", "computing on the host"},
    {"unknown", "for a cause that the recording cannot show"},
};

constexpr const char* key_of(Cause cause) { return kCauses[static_cast<size_t>(cause)].key; }

// What the recording lacked, where the cause is unknown.
enum class Lack : uint8_t {
  kNothing,
  kLaunch,
  kSwitches,
  kStack,
  kWaker,
  kKnownWait,
  kRecords,
  kPause,
  kImport
};
const char* remedy_for(Lack lack);

// Tells waits apart by the kernel's functions.
class Waits {
 public:
  explicit Waits(const symbols::Stacks& stacks) : stacks_(stacks) {}

  // A poll says nothing itself, and goes by its waker's stack.
  std::pair<Cause, Lack> classify(symbols::StackId sleeper, symbols::StackId waker);

  // Whether a soft interrupt with this stack was a send on the loopback device, run by its sender.
  bool is_loopback_send(symbols::StackId waker);

 private:
  uint32_t traits_of(symbols::StackId stack);

  const symbols::Stacks& stacks_;
  std::unordered_map<symbols::StackId, uint32_t> of_stack_;
  std::unordered_map<uint32_t, uint32_t> of_frame_;
};

}  // namespace weave::analysis
