// Works out how much energy and traffic fell within each kernel and each range.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "timeline/trace.h"

namespace weave::analysis {

class Selection;
struct Kernel;
struct Spans;

// The energy or traffic of a whole socket or GPU during the slices of one kernel or range.
struct Usage {
  std::string name, unit;
  double total = 0, per_second = 0;
  uint64_t interval = 0;    // The usual time between readings.
  bool too_coarse = false;  // The slices are too short for that interval.
  bool partial = false;     // Some of the slices' time has no readings.
};

// Fills in the `usage` of each kernel and range.
void add_usage(const timeline::Trace& trace, const Selection& selection,
               std::vector<Kernel>& kernels, std::vector<Spans>& ranges);

}  // namespace weave::analysis
