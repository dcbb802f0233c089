// Finds out what the user must type in order to run this program.
#pragma once

#include <string>

namespace weave::cli {

// Returns "perf weave" if that runs this very program, and otherwise the program's path, escaped
// for a shell.
std::string find_own_command();

}  // namespace weave::cli
