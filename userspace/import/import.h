// Opens a file of any format that we read: one of perf's recordings, or an "import", which is the
// trace of another profiler. Formats are told apart by their content, and never by a file's name.
#pragma once

#include <string>

#include "timeline/trace.h"

namespace weave::importers {

// Whether the file, or the folder, holds the trace of another profiler.
bool is_import(const std::string& path);

// These three throw Error.

// Merges the files into one trace.
timeline::Trace open_trace(const timeline::TraceOptions& options);
// Gives the events of one file to the sink, unsorted, and makes no trace of them.
timeline::Recording read_any(const std::string& path, timeline::Sink& sink);
// Does the same for a path for which is_import() holds.
timeline::Recording read_import(const std::string& path, timeline::Sink& sink);

}  // namespace weave::importers
