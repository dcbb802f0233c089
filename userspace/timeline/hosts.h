#pragma once

#include <optional>

#include "base/error.h"

namespace weave::timeline {

// Puts several machines' recordings on the clock of the first, by their wall clocks.
class Hosts {
 public:
  struct Place {
    uint32_t index;
    uint64_t shift;  // To add to its times.
  };

  // `wall_offset` is its wall clock minus its own, if that is known.
  Place place(const std::string& host, std::optional<uint64_t> wall_offset,
              const std::string& file);

  // States what the merge assumed.
  void explain(Warnings& warnings) const;

 private:
  struct Host {
    std::string name;
    std::optional<uint64_t> wall_offset;
    uint64_t shift;
  };

  std::vector<Host> hosts_;
  std::vector<std::string> unplaced_;
  size_t files_ = 0;
};

}  // namespace weave::timeline
