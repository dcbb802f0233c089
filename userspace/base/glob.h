// Matches names against the shell's wildcards.
#pragma once

#include <fnmatch.h>

#include <string>
#include <string_view>

#include "base/strings.h"

namespace weave {

inline bool matches_glob(const std::string& glob, std::string_view text) {
  return glob == "*" || glob == text || fnmatch(glob.c_str(), std::string(text).c_str(), 0) == 0;
}

// Whether the text fits any of the globs, which are separated by spaces.
inline bool is_listed(std::string_view globs, std::string_view text) {
  while (!globs.empty()) {
    if (matches_glob(std::string(take_word(globs)), text)) return true;
  }
  return false;
}

}  // namespace weave
