// Parses /proc/iomem, the kernel's tree of the resources at each physical address.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weave::memory {

struct Resource {
  uint64_t start;
  uint64_t last;  // This address is still part of the resource.
  std::string label;
  std::optional<size_t> parent;  // This is the index of an earlier resource.
  size_t depth;
};

// Also accepts the text as people save it: quoted or indented, with any line ending, in UTF-8 or
// UTF-16. For anything else it throws an Error that names `file` and the line. It also throws if
// every address is zero, which is what the kernel shows to a user other than root.
std::vector<Resource> parse_iomem(std::string_view text, const std::string& file);

}  // namespace weave::memory
