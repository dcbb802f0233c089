#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "base/words.h"
#include "session/signals.h"
#include "sources/source.h"

namespace weave::session {

// Feeds one PMU from each source until one of `stop` comes. Once all are declared, it says so, and
// then gives the `notes`.
void serve(const std::vector<std::unique_ptr<sources::Source>>& sources,
           std::chrono::nanoseconds interval, const Signals& stop, const Words& notes);

}  // namespace weave::session
