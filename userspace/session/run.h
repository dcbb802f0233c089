#pragma once

#include <string>
#include <vector>

namespace weave::session {

// Runs the command with the adapters loaded into it and its children, and returns its exit status
// as a shell would. Says on stderr if nothing can have been recorded, and why.
int run(const std::vector<std::string>& command, bool trace_hsa);

}  // namespace weave::session
