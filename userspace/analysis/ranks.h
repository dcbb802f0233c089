// Compares the ranks of a distributed job, to find the one that holds up the others.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "timeline/trace.h"

namespace weave::analysis {

class OwnCode;
class Selection;
class Threads;

// How long one rank of a distributed job waited for the others.
struct Rank {
  uint32_t rank;
  std::string host, file;
  uint64_t host_wait;   // Its threads waited for the network, or in a communication library.
  uint64_t collective;  // Its GPUs ran collective kernels.
  bool is_straggler = false;

  // The two are not added, because a thread often waits for the very collective that is running.
  uint64_t waited() const { return std::max(host_wait, collective); }
};

// Treats each input as one rank, and measures how long it waited for the others. The list is in the
// order of the inputs.
std::vector<Rank> measure_ranks(const timeline::Trace& trace, const Selection& selection,
                                Threads& threads, OwnCode& own_code);

// Also finds the straggler, which is the rank that waited least. The list is in order of rank, and
// is empty for a single input.
std::vector<Rank> compare_ranks(const timeline::Trace& trace, const Selection& selection,
                                Threads& threads, OwnCode& own_code);

}  // namespace weave::analysis
