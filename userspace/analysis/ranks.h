// Compares the ranks of a distributed job, to find the one that holds up the others.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "timeline/trace.h"

namespace weave::analysis {

class Analyses;

// How long one rank of a distributed job waited for the others.
struct Rank {
  uint32_t rank;
  size_t input;  // An index into Trace::inputs.
  std::string host, file;
  uint64_t host_wait;   // Its threads waited for the network, or in a communication library.
  uint64_t collective;  // Its GPUs ran collective kernels.
  bool has_thread_states = false;  // Without them, `host_wait` is not known.
  bool is_straggler = false;

  // The wait by which ranks are compared. It leaves out their start, their end, and collectives
  // that no other input has. The two kinds are not added, because a thread often waits for the very
  // collective that is running.
  uint64_t waited = 0;
};

// Treats each input as one rank, and measures how long it waited for the others. The list is in the
// order of the inputs.
std::vector<Rank> measure_ranks(Analyses& analyses);

// Also finds the straggler, which is the rank that waited least. The list is in order of rank, and
// is empty for a single input.
std::vector<Rank> compare_ranks(Analyses& analyses);

// Whether the rank that waited least is far enough ahead of the runner-up.
bool is_clear_straggler(uint64_t least_wait_ns, uint64_t next_wait_ns, timeline::Interval run);

// The rank of the process's input. An input that does not say has its place in the list.
uint32_t rank_of(const timeline::Trace& trace, timeline::TaskId pid);

// How many ranks the job had according to its inputs, and how many of them are here.
struct WorldSize {
  uint32_t recorded = 0, all = 0;

  uint32_t missing() const { return all - std::min(all, recorded); }
};
WorldSize world_size_of(Analyses& analyses);

}  // namespace weave::analysis
