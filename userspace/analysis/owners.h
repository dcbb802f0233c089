// Sums GPU time by what launched it: a range, an operator, a module, or a line of the program.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/place.h"

namespace weave::analysis {

class Analyses;

// All the ranges, operators or modules that have one name. One that lies inside another of the same
// name adds to the count, and not to the times that include inner ones.
struct Owner {
  std::string name = {};
  uint64_t count = 0;
  uint64_t host_ns = 0;
  uint64_t gpu_ns = 0;      // The summed time of all the work that was launched inside.
  uint64_t own_gpu_ns = 0;  // The part of that which was launched in no inner one.
};

struct LaunchSite : Place {
  uint64_t count = 0;    // The number of operations.
  uint64_t host_ns = 0;  // The time in the launching calls.
  uint64_t gpu_ns = 0;
};

// Operators have the largest own GPU time first, and the others the largest GPU time.
struct Owners {
  std::vector<Owner> ranges, operators, modules;
  std::vector<LaunchSite> lines;
};

Owners sum_by_owner(Analyses& analyses);

}  // namespace weave::analysis
