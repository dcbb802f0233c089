// A record that is kept by itself, outside the window's blocks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace weave::flight {

struct KeptRecord {
  uint64_t time = 0;
  std::string bytes = {};

  // The memory that it takes, with about what a container and the allocator add.
  size_t footprint() const { return bytes.empty() ? 0 : bytes.size() + 128; }
};

}  // namespace weave::flight
