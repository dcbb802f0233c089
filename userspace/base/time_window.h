// The part of a recording that --time selects.
#pragma once

#include <cstdint>
#include <string_view>

namespace weave {

class TimeWindow {
 public:
  // The times of the first and last instants, in ns. Both are included.
  struct Bounds {
    uint64_t first;
    uint64_t last;
  };

  using Span = Bounds;

  // Selects the whole recording.
  TimeWindow() = default;

  // Parses "START,END", of which either may be left out. Each is seconds as `perf script` prints
  // them, +seconds from the first sample, or a percentage. Throws Error for anything else.
  explicit TimeWindow(std::string_view text);

  bool is_all() const { return start_.kind == Endpoint::kOpen && end_.kind == Endpoint::kOpen; }
  // Returns the window's bounds in a recording that has the given ones. Absolute times are on
  // perf's clock, so `offset`, which is the recording's clock minus perf's, is added to them.
  Bounds within(Bounds recording, uint64_t offset = 0) const;

 private:
  struct Endpoint {
    enum Kind { kOpen, kAbsolute, kRelative, kPercent } kind = kOpen;
    uint64_t billionths = 0;  // The unit is a second, or one percent for kPercent.
  };

  static Endpoint parse_endpoint(std::string_view text);
  static uint64_t resolve(Endpoint endpoint, Bounds recording, uint64_t if_open);

  Endpoint start_, end_;
};

// Parses a length of time such as "250ms" or "1.5s" into ns. A number without a unit is in ms, as
// it is for `perf stat -I`.
uint64_t parse_interval(std::string_view text);

}  // namespace weave
