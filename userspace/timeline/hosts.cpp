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

uint64_t Hosts::shift_for(std::optional<uint64_t> wall_offset, const std::string& file) {
  const uint64_t first_shift = clock_ == TraceClock::kWall ? first_wall_offset_.value_or(0) : 0;
  if (wall_offset && first_wall_offset_) return first_shift + *wall_offset - *first_wall_offset_;
  if (file_count_ > 1) unplaced_files_.push_back(file);
  return first_shift;
}

Hosts::Place Hosts::place(const std::string& host, std::optional<uint64_t> wall_offset,
                          bool is_exact, const std::string& file) {
  if (++file_count_ == 1) first_wall_offset_ = wall_offset;
  if (host.empty()) {
    ++nameless_count_;
    return {new_id_space(), shift_for(wall_offset, file)};
  }
  for (auto [entry, end] = boots_.equal_range(host); entry != end; ++entry) {
    const Boot& boot = entry->second;
    if (is_exact && wall_offset && boot.wall_offset)
      return {boot.place.index, boot.place.shift + *wall_offset - *boot.wall_offset};
    if (is_same_boot(wall_offset, boot.wall_offset)) return boot.place;
  }
  const Place place = {new_id_space(), shift_for(wall_offset, file)};
  boots_.emplace(host, Boot{wall_offset, place});
  return place;
}

void Hosts::check_times(const Place& place, uint64_t latest) const {
  if (clock_ == TraceClock::kOfFirstInput && place.shift > INT64_MAX && latest > INT64_MAX)
    throw BeforeClockStarted();
}

void Hosts::explain(Warnings& warnings) const {
  constexpr size_t kMaxListedFiles = 3;
  if (file_count_ < 2) return;
  if (boots_.size() == 1 && nameless_count_ == 0) {
    warnings.push_back(fmt::format(
        "the {} files share one host's clock, so no skew is assumed between them", file_count_));
  } else if (unplaced_files_.empty()) {
    warnings.push_back(fmt::format(
        "{} were merged by their wall clocks, with an assumed skew of 0. NTP usually leaves "
        "about 1 ms, so do not trust the order of events that are closer than that on different "
        "hosts.",
        nameless_count_ == 0
            ? fmt::format("{} hosts", boots_.size())
            : fmt::format("{} files that may be of different hosts", file_count_)));
  } else {
    const std::string files = unplaced_files_.size() <= kMaxListedFiles
                                  ? join(unplaced_files_, ", ")
                                  : fmt::format("{} files", unplaced_files_.size());
    warnings.push_back(fmt::format(
        "no wall clock ties {} to the first file, so the skew between them is unknown", files));
  }
}

}  // namespace weave::timeline
