// Finds out what this machine lets perf-weave do, and gives the remedy for what it does not. It
// leaves nothing changed.
#pragma once

#include <string>
#include <vector>

namespace weave::doctor {

// The outcome of checking one capability.
struct Finding {
  std::string capability;
  bool ok;
  std::string text;  // If the check failed, this gives the cause and the remedy.
};

// `root` goes before every path, so that tests can supply a machine of their own.
std::vector<Finding> examine(const std::string& root);

}  // namespace weave::doctor
