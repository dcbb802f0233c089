// What `perf weave info` says: where a recording was made, and how much of each event it holds.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "perfdata/census.h"

namespace weave::analysis {

struct Info {
  std::string file;
  std::string form;  // "file", "pipe" or "folder", or the format of another profiler's trace.
  std::string host;
  std::string kernel;
  std::string arch;
  std::string perf_version;
  std::vector<std::string> command_line;
  bool simulated = false;
  uint64_t samples = 0;
  uint64_t lost = 0;
  std::optional<uint64_t> duration;  // The ns from the first sample to the last.
  std::vector<perfdata::EventCount> events;
  std::vector<perfdata::EventCount> side_events;  // The records in the side file.
  std::vector<perfdata::Loss> losses;
  Warnings warnings;
};

// Reads the whole file. Throws Error.
Info make_info(const std::string& path);

}  // namespace weave::analysis
