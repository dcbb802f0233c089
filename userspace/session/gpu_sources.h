// Which sources of GPU counters `record` and `stat` use on this machine.
#pragma once

#include "session/source_set.h"

namespace weave::session {

struct GpuSource {
  const char* name;
  config::SourceSettings settings;
  MakeSource make;
};

// Where there is no GPU, one whose `make` says so.
std::vector<GpuSource> gpu_sources(const config::Settings& settings);

// Has the ROCm adapter count what nobody outside the program can. Call it before the fork.
void ask_job_to_count(const config::Settings& settings);

}  // namespace weave::session
