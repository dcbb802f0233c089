#include "timeline/hosts.h"

#include "base/words.h"

namespace weave::timeline {

Hosts::Place Hosts::place(const std::string& host, std::optional<uint64_t> wall_offset,
                          const std::string& file) {
  constexpr size_t kMostHosts = 512;  // What a task's id has room for.
  constexpr uint64_t kSameBootNs = 2'000'000'000;
  ++files_;
  for (uint32_t index = 0; index < hosts_.size(); ++index) {
    const Host& known = hosts_[index];
    const bool same_boot = !wall_offset || !known.wall_offset ||
                           *wall_offset - *known.wall_offset + kSameBootNs < 2 * kSameBootNs;
    if (known.name == host && !host.empty() && same_boot) return {index, known.shift};
  }
  if (hosts_.size() == kMostHosts)
    throw Error("{}: at most {} hosts can be merged", file, kMostHosts);
  const bool placed = hosts_.empty() || (wall_offset && hosts_[0].wall_offset);
  if (!placed) unplaced_.push_back(file);
  hosts_.push_back(
      {host, wall_offset, placed && !hosts_.empty() ? *wall_offset - *hosts_[0].wall_offset : 0});
  return {static_cast<uint32_t>(hosts_.size() - 1), hosts_.back().shift};
}

void Hosts::explain(Warnings& warnings) const {
  if (files_ < 2) return;
  if (hosts_.size() == 1) {
    warnings.push_back(fmt::format(
        "the {} files share one host's clock, so no skew is assumed between them", files_));
  } else if (unplaced_.empty()) {
    warnings.push_back(fmt::format(
        "{} hosts were merged by their wall clocks, with an assumed skew of 0. NTP usually leaves "
        "about 1 ms, so do not trust the order of events that are closer than that on different "
        "hosts.",
        hosts_.size()));
  } else {
    warnings.push_back(
        fmt::format("no wall clock ties {} to the first file, so the skew between them is unknown",
                    join(unplaced_, ", ")));
  }
}

}  // namespace weave::timeline
