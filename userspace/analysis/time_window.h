// The part of a recording that --time selects.
#pragma once

#include <cstdint>
#include <string_view>

namespace weave::analysis {

class TimeWindow {
 public:
  struct Span {
    uint64_t first;
    uint64_t last;
  };

  // All of it.
  TimeWindow() = default;

  // "START,END", of which either may be left out. Each is seconds as `perf script` prints them,
  // +seconds from the first sample, or a percentage. Throws Error for anything else.
  explicit TimeWindow(std::string_view text);

  bool is_all() const { return start_.kind == Bound::kOpen && end_.kind == Bound::kOpen; }
  // `offset` is the recording's clock minus perf's.
  Span within(Span recording, uint64_t offset = 0) const;

 private:
  struct Bound {
    enum Kind { kOpen, kAbsolute, kRelative, kPercent } kind = kOpen;
    uint64_t billionths = 0;
  };

  static Bound parse_bound(std::string_view text);
  static uint64_t resolve(Bound bound, Span recording, uint64_t if_open);

  Bound start_, end_;
};

// In ns, from such as "250ms" or "1.5s"; a bare number is in ms, as for `perf stat -I`.
uint64_t parse_interval(std::string_view text);

}  // namespace weave::analysis
