// The loop of `perf weave serve`: it offers sources to stock perf as PMUs, through the module.
#pragma once

#include <chrono>

#include "counters/source_list.h"

namespace weave::counters {

// Opens each source of source_list.h that can be served, and feeds a PMU from it until SIGINT,
// SIGTERM or SIGHUP arrives. A source is read every `interval` while perf has it open.
void serve(const ServeRequest& request, std::chrono::nanoseconds interval);

}  // namespace weave::counters
