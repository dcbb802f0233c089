// The `perf record` command of a recording.
#pragma once

#include "config/settings.h"
#include "session/transport.h"

namespace weave::session {

struct PerfCommand {
  // `pids` is perf's -p list; empty for the whole machine.
  PerfCommand(const config::Settings& settings, const Permission& permission,
              const Transport& transport, const std::string& pids, bool before_exec);

  Words words;
  Words tracepoints;
};

// A bit for each weave_stream that is to be recorded.
uint32_t wanted_streams(const config::Settings& settings);

// As a shell would take it.
std::string quote(const Words& words);

}  // namespace weave::session
