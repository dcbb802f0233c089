// What `mem` prints for a person to read.
#pragma once

#include <cstddef>
#include <string>

#include "memory/memory_report.h"

namespace weave::report {

// The table keeps the columns and the layout of perf's own mem-phys-addr script, because people
// parse that output. The columns for latency and for the sort keys come after those.
std::string to_text(const memory::MemoryReport& report, size_t width);

}  // namespace weave::report
