// Running as one rank of many, under mpirun, srun or torchrun.
#pragma once

#include "config/settings.h"

namespace weave::session {

std::optional<uint32_t> own_rank();

// Fills in %h (host), %r (rank) and %p (pid) in the output. Where that has %r, it leaves the
// host-wide sources to the first rank of each host.
void adapt_to_rank(config::Settings& settings);

}  // namespace weave::session
