// Times the steps of one process while it runs.
//
// A step lasts from one *marker* to the next. As in a report, the marker is the range or mark that
// the user has named, or else a range that is named like a step, or else one that fills most of the
// time. A program that marks nothing has one of its API calls chosen: among those that recur after
// a steady number of other calls, one with the longest period that is not rare.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/step_time.h"
#include "flight/parser.h"

namespace weave::flight {

struct Step {
  uint64_t start, ns;
  uint64_t median_ns;  // Of the steps before it.
};

class StepClock {
 public:
  // `glob` names the marker, or is empty.
  explicit StepClock(std::string glob) : glob_(std::move(glob)) {}

  // Takes a call, a mark, or either end of a range. Returns the step that this has ended, if any,
  // once there have been enough to tell what is usual.
  std::optional<Step> add(const ParsedRecord& record);
  // Makes the step that is under way not count, because some of its records are missing.
  void skip_step();

  // The median of the latest steps that fill this time, and at least of the last one.
  std::optional<StepTime> recent_step(uint64_t start, uint64_t end) const;

 private:
  // In the order of preference, with the best last.
  enum class Kind : uint8_t { kNone, kCall, kRange, kNamedLikeStep, kNamedByUser };

  struct Marker {
    void add(uint64_t time, uint64_t position);
    bool is_steady_at(uint64_t position) const;
    uint64_t period_ns(size_t steps_back) const;
    uint64_t median_ns(size_t steps) const;

    Kind kind = Kind::kNone;
    uint64_t periods = 0;
    uint64_t first_time = 0, last_time = 0;
    uint64_t inside_ns = 0;  // The time of a range's instances.
    // These count the process's API calls.
    uint64_t last_position = 0, last_distance = 0;
    uint64_t steady_periods = 0;  // How many had about the distance of the one before.
    uint64_t steady_in_a_row = 0;
    std::array<uint64_t, 31> latest_ns = {};
  };

  Marker* find_marker(const ParsedRecord& record);
  Kind kind_of(const ParsedRecord& record) const;
  bool ends_step(const Marker& marker) const;
  bool is_candidate(const Marker& marker) const;
  void choose_marker();

  std::string glob_;
  std::unordered_map<uint64_t, Marker> markers_;  // By a stack's id, or a hash of a name.
  const Marker* chosen_ = nullptr;
  uint64_t chosen_at_ = 0;
  uint64_t position_ = 0;
};

}  // namespace weave::flight
