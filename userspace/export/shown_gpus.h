// Chooses the GPUs that the web page and the pictures show, so that their size does not grow with
// the number of ranks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "analysis/report.h"

namespace weave::exporters {

struct ShownGpu {
  uint32_t device;  // An index into Trace::devices.
  double idle_share;
};

// A small job has all its GPUs shown, in the order of the trace. A large one has the least busy,
// the median, the busiest and one of the straggler's, with the least busy first.
struct ShownGpus {
  std::vector<ShownGpu> gpus;
  size_t all = 0;  // The number of GPUs in the report.

  bool is_sample() const { return gpus.size() < all; }
};

ShownGpus choose_gpus(const timeline::Trace& trace, const analysis::Report& report);

}  // namespace weave::exporters
