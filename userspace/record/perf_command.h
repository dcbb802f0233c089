// Builds the `perf record` command that `perf weave record` runs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weave::config {
struct Settings;
}

namespace weave::record {

class ChosenTransport;
struct Permission;

// The processes that perf is to follow.
struct PerfTarget {
  std::vector<std::string> pids;  // Empty for the whole machine.
  bool is_before_exec = false;    // The target is our own fork, and has yet to exec the command.
};

struct PerfCommand {
  std::vector<std::string> argv;
  std::vector<std::string> tracepoints;  // Each one that we ask for, once, as "system:event".
};

PerfCommand make_perf_command(const config::Settings& settings, const Permission& permission,
                              const ChosenTransport& transport, const PerfTarget& target);

// Returns a bit for each weave_stream that is to be recorded.
uint32_t wanted_streams(const config::Settings& settings);

std::string quote_for_shell(const std::vector<std::string>& argv);

}  // namespace weave::record
