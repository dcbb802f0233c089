// What the user asks of `report` and `export`: which files, which part of them, and whose code.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time_window.h"
#include "timeline/trace.h"

namespace weave::analysis {

// --time, --pid, --gpu and --range. An empty list selects everything.
struct Filters {
  TimeWindow time = {};
  std::vector<uint32_t> pids = {}, gpus = {};
  std::vector<std::string> ranges = {};  // These are globs.
};

// --skip-library and --keep-library, which are globs on a file's name or path. They amend the
// built-in list of libraries that are not the user's own code.
struct Libraries {
  std::vector<std::string> skip = {}, keep = {};
};

// One --what-if GLOB=FACTOR.
struct Scaling {
  std::string glob;
  double factor;
};

struct ReportOptions {
  timeline::TraceOptions inputs = {};
  Filters filters = {};
  Libraries libraries = {};
  std::string step = {};                      // --step, which is a glob.
  std::vector<std::string> collectives = {};  // --collective, which are globs too.
  std::vector<Scaling> what_if = {};
};

}  // namespace weave::analysis
