#include "timeline/hosts.h"

#include "base/strings.h"

namespace weave::timeline {
namespace {

// Two files of one host share a clock only if the host did not reboot between them. A reboot shows
// as a jump in the wall offset. If either offset is unknown, we assume that there was none.
bool is_same_boot(std::optional<uint64_t> wall_offset, std::optional<uint64_t> other) {
  constexpr uint64_t kToleranceNs = 2'000'000'000;
  // The difference wraps around when it is negative, and adding the tolerance brings it back.
  return !wall_offset || !other || *wall_offset - *other + kToleranceNs < 2 * kToleranceNs;
}

}  // namespace

Hosts::Place Hosts::place(const std::string& host, std::optional<uint64_t> wall_offset,
                          const std::string& file) {
  ++file_count_;
  for (uint32_t index = 0; index < hosts_.size(); ++index) {
    const Host& known = hosts_[index];
    if (!host.empty() && known.name == host && is_same_boot(wall_offset, known.wall_offset))
      return {index, known.shift};
  }

  uint64_t shift = 0;
  if (!hosts_.empty()) {
    if (wall_offset && hosts_[0].wall_offset) {
      shift = *wall_offset - *hosts_[0].wall_offset;
    } else {
      unplaced_files_.push_back(file);
    }
  }
  hosts_.push_back({host, wall_offset, shift});
  return {static_cast<uint32_t>(hosts_.size() - 1), shift};
}

void Hosts::explain(Warnings& warnings) const {
  if (file_count_ < 2) return;
  if (hosts_.size() == 1) {
    warnings.push_back(fmt::format(
        "the {} files share one host's clock, so no skew is assumed between them", file_count_));
  } else if (unplaced_files_.empty()) {
    warnings.push_back(fmt::format(
        "{} hosts were merged by their wall clocks, with an assumed skew of 0. NTP usually leaves "
        "about 1 ms, so do not trust the order of events that are closer than that on different "
        "hosts.",
        hosts_.size()));
  } else {
    warnings.push_back(
        fmt::format("no wall clock ties {} to the first file, so the skew between them is unknown",
                    join(unplaced_files_, ", ")));
  }
}

}  // namespace weave::timeline
