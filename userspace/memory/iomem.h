// /proc/iomem as a tree.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weave::memory {

struct Resource {
  uint64_t start;
  uint64_t last;  // Inclusive.
  std::string label;
  std::optional<size_t> parent;  // Always an earlier one.
  size_t depth;
};

// Takes the text as people save it, too: quoted or indented, with any line ending, in UTF-8 or
// UTF-16. Throws Error, naming `file` and the line, for anything else and for an all-zero map.
std::vector<Resource> parse_iomem(std::string_view text, const std::string& file);

}  // namespace weave::memory
