// What `perf weave report --diff` says: what changed from one report to another.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/report.h"

namespace weave::analysis {

struct Change {
  std::string name = {};      // The name of a total, a kernel or an idle cause.
  std::string function = {};  // Only the entries of Diff::places have this.
  uint64_t old_ns = 0, new_ns = 0;
  uint64_t old_count = 0, new_count = 0;  // Only kernels have these.

  int64_t delta() const { return static_cast<int64_t>(new_ns - old_ns); }
};

// Everything is summed over all GPUs. Apart from `totals`, each list has the largest change first.
struct Diff {
  Diff(const Report& before, const Report& after);

  std::string old_file, new_file;
  std::vector<Change> totals;  // The span, the busy time and the idle time.
  std::vector<Change> kernels, causes;
  std::vector<Change> places;  // One for each pair of idle cause and function.
  Warnings warnings;
};

}  // namespace weave::analysis
