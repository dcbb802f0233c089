// Finds the name that a user most likely meant, for "Did you mean ...?".
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weave::config {

struct Suggestion {
  std::string name;
  size_t edits = SIZE_MAX;  // How many characters must be inserted, deleted or replaced.
};

// Returns the candidate that is the fewest edits away from `word`. Of several, it takes the first.
Suggestion nearest(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace weave::config
