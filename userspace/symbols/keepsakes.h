#pragma once

#include <string>

namespace weave::symbols {

// Side file chunks with the names that a finished recording needs and that will not last, or that
// only root can read: the kernel's functions that it hit, the vDSO, and the perf maps of its
// processes.
std::string keepsake_chunks(const std::string& recording);

}  // namespace weave::symbols
