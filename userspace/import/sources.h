// Finds out what the paths that the user has named hold: recordings, traces, or folders of traces.
#pragma once

#include <string>
#include <vector>

#include "import/formats.h"
#include "perfdata/data_files.h"

namespace weave::importers {

// What becomes one input of a trace.
struct Source {
  std::string name;
  const Format* format = nullptr;  // It is null for one of perf's recordings.
  std::vector<TraceFile> files = {};
  std::shared_ptr<perfdata::OpenPipe> recording_pipe = nullptr;
  std::string folder = {};  // The folder that it was found in, if the user did not name it.

  bool is_pipe() const { return recording_pipe || (!files.empty() && files[0].pipe); }
};

// Throws Error for a file of no format that we read. A path that cannot be read is taken for a
// recording, whose reader then says what is wrong with it.
std::vector<Source> find_sources(const std::vector<std::string>& paths, Warnings& warnings);

}  // namespace weave::importers
