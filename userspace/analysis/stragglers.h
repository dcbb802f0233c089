// Finds the rank that the others wait for, and what it was doing while they waited.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/activities.h"
#include "analysis/ranks.h"

namespace weave::analysis {

class ThreadTies;

struct Straggler {
  uint32_t rank = 0;
  std::string host = {};
  std::vector<uint32_t> devices = {};             // The numbers of its GPUs on that host.
  uint64_t own_wait_ns = 0, longest_wait_ns = 0;  // The latter is that of any other rank.
  uint64_t last_count = 0, collective_count = 0;  // How often it was the last to arrive.

  uint64_t late_ns = 0;        // The time in which some other rank waited for it.
  uint64_t unrecorded_ns = 0;  // The part of that from before its own recording began.
  // What it did in the rest: on its GPU if that was mostly busy, and otherwise on the host.
  std::vector<Activity> activities = {};

  // What it did more of than the others over the whole run, if that explains most of its lateness.
  // A rank that fell behind earlier is only catching up while the others wait.
  std::optional<Activity> excess = {};

  std::vector<bool> device_slots = {};  // Whether each is this rank's.
};

// With one input for each rank, `ranks` has named it already. Otherwise each process and GPU in the
// input counts as a rank.
std::optional<Straggler> find_straggler(Analyses& analyses, const std::vector<Rank>& ranks,
                                        const ThreadTies& ties);

}  // namespace weave::analysis
