// Support for running as one rank of many, under a launcher such as mpirun, srun or torchrun.
#pragma once

#include <cstdint>
#include <optional>

#include "config/settings.h"

namespace weave::record {

// Returns the rank that the launcher has put in our environment, if there is one.
std::optional<uint32_t> own_rank();

// Returns how many ranks the launcher has started on this host, or 1 if there is no launcher.
uint32_t local_rank_count();

// Expands %h (host), %r (rank) and %p (pid) in the output's path. If the path has %r, each rank
// writes its own recording, so this also turns the host-wide sources off on all but the first rank
// of each host.
void adapt_to_rank(config::Settings& settings);

}  // namespace weave::record
