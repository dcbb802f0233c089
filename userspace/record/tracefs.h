// Finds the files of tracefs, the file system through which the kernel offers its tracepoints.
#pragma once

#include <string>

namespace weave::record {

// `file` is relative to tracefs. If tracefs is not mounted, the first call tries to mount it, as
// perf would. That succeeds only for root.
std::string tracefs_path(const std::string& file);

// Returns the format file of the tracepoint "system:event", or "" if there is no such tracepoint.
std::string tracepoint_format(const std::string& name);

}  // namespace weave::record
