// What the kernel lets us trace.
#pragma once

#include <string>

namespace weave::session {

// As root, this mounts tracefs where it is missing, as perf would.
std::string tracefs_path(const std::string& file);

// The text of a tracepoint's format file, for "system:event"; empty if there is none.
std::string tracepoint_format(const std::string& name);

// Each allows what the one before it does.
enum class PerfAccess { kNone, kUserSamples, kKernelSamples, kTracepoints };

struct Permission {
  PerfAccess access;
  std::string remedy;  // For what is not allowed.
};
Permission find_permission();

}  // namespace weave::session
