#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "sources/source.h"

namespace weave::session {

// Feeds one PMU from each source until SIGINT, SIGTERM or SIGHUP.
void serve(const std::vector<std::unique_ptr<sources::Source>>& sources,
           std::chrono::nanoseconds interval);

}  // namespace weave::session
