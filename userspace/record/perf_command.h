// Builds the `perf record` command that `perf weave record` runs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weave::record {

struct Plan;

// What perf is to follow. With neither a cgroup nor pids, that is the whole machine.
struct PerfTarget {
  std::string cgroup;
  std::vector<std::string> pids;
  uint64_t threads = 0;  // How many those processes have.
  bool has_wait_tracer = false;
};

struct PerfCommand {
  std::vector<std::string> argv;
  std::vector<std::string> tracepoints;  // Each one that we ask for, once, as "system:event".
  size_t own_events = 0;                 // The user's events follow these.
  bool misses_new_threads = false;
  bool lists_processes = false;  // perf cannot be kept from describing those that exist already.
};

PerfCommand make_perf_command(const Plan& plan, const PerfTarget& target);

std::string quote_for_shell(const std::vector<std::string>& argv);

}  // namespace weave::record
