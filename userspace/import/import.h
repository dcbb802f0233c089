// Opens files of any format that we read: perf's recordings, and "imports", which are the traces of
// other profilers. Everything here throws Error.
#pragma once

#include <string>
#include <vector>

#include "timeline/trace.h"

namespace weave::importers {

struct Source;

// Whether the file, or the folder, holds the trace of another profiler. It must not be a pipe.
bool is_import(const std::string& path);

// Merges the files into one trace.
timeline::Trace open_trace(const timeline::TraceOptions& options);
// Does the same for a caller that has called find_sources() itself, and got these warnings.
timeline::Trace open_trace(const std::vector<Source>& sources,
                           const timeline::TraceOptions& options, const Warnings& warnings);

}  // namespace weave::importers
