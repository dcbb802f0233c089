// Warns where the tables of `mem` could mislead.
#pragma once

#include <cstdint>

#include "memory/memory_report.h"

namespace weave::memory {

// The samples that the tables cannot give a type of memory.
struct UnplacedSamples {
  uint64_t outside_the_map = 0;
  uint64_t of_other_events = 0;  // Their events do not record physical addresses.
};

// Adds to the warnings of a report whose events are complete.
void add_memory_warnings(MemoryReport& report, UnplacedSamples unplaced);

}  // namespace weave::memory
