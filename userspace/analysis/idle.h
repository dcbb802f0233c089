// Sums the slices of all idle gaps by device, cause and stack.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "analysis/idle_slice.h"
#include "timeline/trace.h"

namespace weave::analysis {

class Gaps;
class OwnCode;

// All the idle time that has the same values in the fields before `ns`.
struct IdleTotal {
  uint32_t device = 0;  // An index into Trace::devices.
  IdlePart part = IdlePart::kBetween;
  Cause cause = Cause::kUnknown;
  MissingData missing = MissingData::kNothing;
  symbols::StackId stack = symbols::kNoStack;
  uint32_t call = kNoName;
  uint32_t range = kNoName;
  uint64_t ns = 0;
};

// What a thread was doing while the waits of one IdleTotal were blocked on it.
struct BlockerTotal {
  struct Key {
    uint32_t wait = 0;  // An index into IdleTotals::idle.
    timeline::TaskId pid = 0, tid = 0;
    Cause cause = Cause::kUnknown;
    symbols::StackId stack = symbols::kNoStack;
    uint32_t rival = 0;  // If it had the CPU, this is its index in Trace::rivals.

    auto operator<=>(const Key&) const = default;
  };

  Key key;
  uint64_t ns;
};

struct IdleTotals {
  struct Entry {
    uint32_t device = 0;
    IdlePart part = IdlePart::kBetween;
    uint32_t index = 0;  // Into `idle`.

    bool operator<(const Entry& other) const {
      return device != other.device ? device < other.device : part < other.part;
    }
  };

  std::vector<IdleTotal> idle;
  std::vector<Entry> by_device;        // It has an entry for each of `idle`, and is sorted.
  std::vector<BlockerTotal> blockers;  // These are sorted by their keys.
};

IdleTotals sum_idle_time(const timeline::Trace& trace, Gaps& gaps, const OwnCode& own_code);

}  // namespace weave::analysis
