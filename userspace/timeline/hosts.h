// Puts the inputs of several hosts on one clock. Each host counts from its own boot, so the only
// thing that ties them together is their wall clocks.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace weave::timeline {

enum class TraceClock : uint8_t { kOfFirstInput, kWall };

// An input has events from before the first input's clock started, so the trace needs another.
struct BeforeClockStarted : std::exception {};

class Hosts {
 public:
  struct Place {
    uint32_t index;  // The id space of the file's tasks. See TaskIds.
    uint64_t shift;  // Adding it to the file's times, modulo 2^64, gives the trace's.
  };

  explicit Hosts(TraceClock clock) : clock_(clock) {}

  // Finds or adds the host of one file. `wall_offset` is the wall clock minus the file's clock, if
  // that is known. A recording measures it, so that files of one boot differ a little and yet share
  // a clock. In an import it is exact, since each file may count from an instant of its own.
  Place place(const std::string& host, std::optional<uint64_t> wall_offset, bool is_exact,
              const std::string& file);
  // Returns an id space that no host has.
  uint32_t new_id_space() { return id_space_count_++; }

  // Throws BeforeClockStarted if the shift has taken some of a file's times below 0. `latest` is
  // the largest of them after the shift.
  void check_times(const Place& place, uint64_t latest) const;

  // Tells the user what the merge assumed, if there was more than one file.
  void explain(Warnings& warnings) const;

 private:
  struct Boot {
    std::optional<uint64_t> wall_offset;
    Place place;
  };

  uint64_t shift_for(std::optional<uint64_t> wall_offset, const std::string& file);

  TraceClock clock_;
  std::multimap<std::string, Boot> boots_;  // By the name of the host.
  std::optional<uint64_t> first_wall_offset_;
  std::vector<std::string> unplaced_files_;  // Nothing ties these to the first file.
  size_t file_count_ = 0, nameless_count_ = 0;
  uint32_t id_space_count_ = 0;
};

}  // namespace weave::timeline
