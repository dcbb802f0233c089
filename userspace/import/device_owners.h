// Finds the process that each device of a PyTorch trace worked for. Device work has its device
// where the pid should be. Most files are of one process, but people merge them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace weave::importers {

class DeviceOwners {
 public:
  // `label` is that of the event's pid.
  void add_call(std::string_view label, uint32_t pid, uint64_t correlation, uint64_t start);
  void add_work(std::string_view label, uint32_t device, uint64_t correlation, uint64_t start);

  // The pid for each device that had work. It is 0 if the trace has no calls.
  std::map<uint32_t, uint32_t> find_owners() const;

 private:
  // The first few calls of a process, or pieces of work of a device.
  struct Track {
    std::string label;
    std::map<uint64_t, uint64_t> start_by_correlation;
  };

  static void add(Track& track, std::string_view label, uint64_t correlation, uint64_t start);

  std::map<uint32_t, Track> processes_, devices_;
};

}  // namespace weave::importers
