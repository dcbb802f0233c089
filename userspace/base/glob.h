// Matches names against the shell's wildcards.
#pragma once

#include <fnmatch.h>

#include <string>
#include <string_view>

namespace weave {

inline bool matches_glob(const std::string& glob, std::string_view text) {
  return glob == "*" || glob == text || fnmatch(glob.c_str(), std::string(text).c_str(), 0) == 0;
}

}  // namespace weave
