// What this machine can do, and the remedy for what it cannot. It only reads.
#pragma once

#include <string>
#include <vector>

namespace weave::session {

struct Finding {
  std::string capability;
  bool ok;
  std::string text;
};

// `root` goes before every path.
std::vector<Finding> examine(const std::string& root);

}  // namespace weave::session
