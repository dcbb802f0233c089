// The sentences that open a report, and the names and groupings that they share with its tables.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "analysis/report.h"

namespace weave::report {

// Returns a few plain sentences about where the most GPU time was lost. The names in them are
// already printable and short.
std::vector<std::string> findings(const analysis::Report& report);

// A group of threads that a function was blocked on. They have the same name and were doing the
// same thing, as the workers of a pool do. `ns` is their sum, and the ids are those of the first.
struct Blocker : analysis::BlockedOn {
  size_t thread_count = 1;
};

// Returns the groups with the largest first.
std::vector<Blocker> blockers_of(const analysis::Where& where);

// Returns a name such as "GPU 0", or "GPU 0 of node1" if the report covers several hosts.
std::string device_name(const timeline::TraceDevice& device, bool one_host);

}  // namespace weave::report
