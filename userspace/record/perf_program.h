// Chooses the perf that we run, and asks it what it can do. Version numbers would mislead, because
// distributions backport, and build perf with different libraries.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weave::record {

struct PerfProgram {
  bool works() const { return problem.empty(); }
  // `name` is a long option of `perf record`, without its dashes.
  bool has_option(std::string_view name) const;
  // Whether its control pipe takes "ping" and "stop". No answer of perf's lists those commands, but
  // they came in the same release as --buildid-mmap.
  bool has_ping_and_stop() const { return has_option("buildid-mmap"); }

  std::string command;  // "perf" for the one on PATH, and otherwise a path.
  std::string version = {};
  std::string problem = {};  // Why it cannot record at all.
  std::vector<std::string> options = {};
  bool has_tracepoints = false;  // It needs libtraceevent for them.
};

// Returns the perf on PATH.
const PerfProgram& system_perf();

// Returns what keeps the perf on PATH from recording everything, or "" if nothing does.
std::string why_system_perf_is_unfit();

// Returns the perf on PATH, unless it is unfit and the one that came with perf-weave is better.
// The result may not work either.
const PerfProgram& chosen_perf();

}  // namespace weave::record
