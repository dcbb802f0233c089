#pragma once

#include "analysis/memory.h"

namespace weave::output {

// In the columns of perf's own mem-phys-addr script, which people parse; ours follow them.
std::string to_text(const analysis::MemoryReport& report, size_t width);

}  // namespace weave::output
