// Finds out how much the kernel lets this user record with perf.
#pragma once

#include <string>

namespace weave::record {

// Each level allows everything that the ones before it do.
enum class PerfAccess { kNone, kUserSamples, kKernelSamples, kTracepoints };

struct Permission {
  PerfAccess access = PerfAccess::kNone;
  std::string remedy;  // Tells the user how to get more access. Empty at the highest level.
  bool may_lock_any_memory = false;
};

Permission find_permission();

}  // namespace weave::record
