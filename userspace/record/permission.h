// Finds out how much the kernel lets this user record with perf.
#pragma once

#include <string>

namespace weave::record {

// Each level allows everything that the ones before it do.
enum class PerfAccess { kNone, kUserSamples, kKernelSamples, kTracepoints };

struct Permission {
  // The kernel may allow tracepoints, and perf still be unable to open them.
  bool perf_opens_tracepoints() const {
    return access == PerfAccess::kTracepoints && remedy.empty();
  }

  PerfAccess access = PerfAccess::kNone;
  std::string remedy;  // Tells the user how to get more access. Empty if there is no more.
  bool may_lock_any_memory = false;
};

Permission find_permission();

// Whether the kernel can put a file's build id in the record of its mapping.
bool kernel_records_build_ids();

}  // namespace weave::record
