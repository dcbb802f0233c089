// Saves the symbols that a report could not find later, because they vanish with the job or the
// next boot, or because only root can read them.
#pragma once

#include <string>

namespace weave::perfdata {
class SideChunks;
}

namespace weave::symbols {

// Reads the finished recording at that path. Adds to `chunks` the kernel functions that its stacks
// pass through, the vDSO, and the perf maps of its processes. Throws Error.
void save_symbols(const std::string& recording, perfdata::SideChunks& chunks);

}  // namespace weave::symbols
