#include "import/device_owners.h"

#include <tuple>

namespace weave::importers {

void DeviceOwners::add(Track& track, std::string_view label, uint64_t correlation, uint64_t start) {
  constexpr size_t kMaxKept = 256;
  if (track.start_by_correlation.empty()) track.label = label;
  if (track.start_by_correlation.size() < kMaxKept)
    track.start_by_correlation.emplace(correlation, start);
}

void DeviceOwners::add_call(std::string_view label, uint32_t pid, uint64_t correlation,
                            uint64_t start) {
  add(processes_[pid], label, correlation, start);
}

void DeviceOwners::add_work(std::string_view label, uint32_t device, uint64_t correlation,
                            uint64_t start) {
  add(devices_[device], label, correlation, start);
}

// The owner has the device's label. Among several such processes, it has the most calls that could
// have launched the work, and then the calls that are closest to it.
std::map<uint32_t, uint32_t> DeviceOwners::find_owners() const {
  std::map<uint32_t, uint32_t> owners;
  for (const auto& [device, work] : devices_) {
    std::tuple<bool, int, double> best = {false, -1, 0};
    owners[device] = 0;
    for (const auto& [pid, calls] : processes_) {
      int launches = 0;
      double closeness = 0;
      for (const auto& [correlation, start] : work.start_by_correlation) {
        const auto call = calls.start_by_correlation.find(correlation);
        if (call == calls.start_by_correlation.end() || call->second > start) continue;
        ++launches;
        closeness -= static_cast<double>(start - call->second);
      }
      const std::tuple score(calls.label == work.label, launches, closeness);
      if (score <= best) continue;
      best = score;
      owners[device] = pid;
    }
  }
  return owners;
}

}  // namespace weave::importers
