// Finds the places on the timeline to which the top of the page leads: the longest gaps, and the
// clearest instance of each piece of advice.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/analyses.h"
#include "export/chart.h"
#include "export/shown_gpus.h"

namespace weave::exporters {

struct Landmark {
  Interval time = {};
  const char* what = "";  // It completes "Show ...".
  LaneKind lane = LaneKind::kIdle;
  // It has one of these, or neither for a step.
  std::optional<uint32_t> device = {};
  const timeline::ThreadSlice* call = nullptr;
};

struct LongGap {
  Landmark landmark;
  uint64_t ns = 0;
  std::vector<Share> causes = {};
  analysis::Activity largest = {};  // The place and cause that have the most of its time.
};

struct Landmarks {
  std::vector<LongGap> gaps;                    // The longest comes first.
  std::vector<std::optional<Landmark>> advice;  // These are in the order of the report's advice.
  std::optional<Landmark> straggler;
  // The instants around which a large recording keeps its detail.
  std::vector<uint64_t> times;
};

// It looks only at the GPUs that are shown, and between their first work and their last.
Landmarks find_landmarks(analysis::Analyses& analyses, const analysis::Report& report,
                         const ShownGpus& gpus);

}  // namespace weave::exporters
