// Sums the slices of all idle gaps by device, cause and stack.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "analysis/idle_slice.h"

namespace weave::analysis {

class Gaps;

// All the idle time that has the same values in the fields before `ns`.
struct IdleTotal {
  uint32_t device = 0;  // An index into Trace::devices.
  Cause cause = Cause::kUnknown;
  MissingData missing = MissingData::kNothing;
  symbols::StackId stack = symbols::kNoStack;
  uint32_t call = kNoCall;
  uint64_t ns = 0;
};

// What a thread was doing during those waits of one IdleTotal that it ended.
struct WakerTotal {
  struct Key {
    uint32_t wait = 0;  // An index into IdleTotals::idle.
    timeline::TaskId pid = 0, tid = 0;
    Cause cause = Cause::kUnknown;
    symbols::StackId stack = symbols::kNoStack;

    auto operator<=>(const Key&) const = default;
  };

  Key key;
  uint64_t ns;
};

struct IdleTotals {
  std::vector<IdleTotal> idle;
  std::vector<WakerTotal> wakers;  // These are sorted by their keys.
};

IdleTotals sum_idle_time(Gaps& gaps);

}  // namespace weave::analysis
