// What changed from one report to another.
#pragma once

#include "analysis/report.h"

namespace weave::analysis {

struct Change {
  std::string name;
  std::string function = {};  // Of an idle cause.
  uint64_t old_ns = 0, new_ns = 0;
  uint64_t old_count = 0, new_count = 0;  // Of a kernel.

  int64_t delta() const { return static_cast<int64_t>(new_ns - old_ns); }
};

// Summed over devices; the largest change first.
struct Diff {
  Diff(const Report& before, const Report& after);

  std::string old_file, new_file;
  std::vector<Change> totals, kernels, causes, places;
  Warnings warnings;
};

}  // namespace weave::analysis
