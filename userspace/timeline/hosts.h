// Puts the recordings of several hosts on the clock of the first. Each host counts from its own
// boot, so the only thing that ties them together is their wall clocks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace weave::timeline {

class Hosts {
 public:
  struct Place {
    uint32_t index;  // It goes into the file's TaskIds.
    uint64_t shift;  // Adding it to the file's times, modulo 2^64, gives the trace's.
  };

  // Finds or adds the host of one file. `wall_offset` is the wall clock minus the file's clock, if
  // that is known. Throws Error if there are too many hosts.
  Place place(const std::string& host, std::optional<uint64_t> wall_offset,
              const std::string& file);

  // Tells the user what the merge assumed, if there was more than one file.
  void explain(Warnings& warnings) const;

 private:
  struct Host {
    std::string name;
    std::optional<uint64_t> wall_offset;
    uint64_t shift;
  };

  std::vector<Host> hosts_;
  std::vector<std::string> unplaced_files_;  // Nothing ties these to the first file.
  size_t file_count_ = 0;
};

}  // namespace weave::timeline
