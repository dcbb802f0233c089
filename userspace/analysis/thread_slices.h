// Sums API calls, ranges or marks by their names.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/usage.h"
#include "base/distribution.h"
#include "timeline/trace.h"

namespace weave::analysis {

class Selection;

// All the API calls, ranges or marks that have one name.
struct Spans {
  std::string name;
  Distribution duration;
  std::vector<Usage> usage;
  // For ranges, the summed time of the work that was launched inside. It is empty if no launching
  // call was recorded.
  std::optional<uint64_t> gpu_ns;
  uint64_t bytes = 0;  // The sizes of the collectives that the ranges stand for, if they say.
};

// The name with the most time comes first. Marks take no time, so they go by their count. `sizes`
// are for ranges, and are sorted as the trace has them.
std::vector<Spans> sum_by_name(const timeline::Trace& trace,
                               std::span<const timeline::ThreadSlice> slices,
                               const Selection& selection,
                               std::span<const timeline::RangeBytes> sizes = {});

}  // namespace weave::analysis
