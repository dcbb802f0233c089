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
  uint64_t idle_ns, span_ns;
  bool is_straggler = false;

  double idle_share() const {
    return span_ns > 0 ? static_cast<double>(idle_ns) / static_cast<double>(span_ns) : 0;
  }
};

// The straggler's come first. A small job has all its GPUs shown, in order of host and number. A
// large one has one of the straggler's, and then the least busy, the median and the busiest.
struct ShownGpus {
  std::vector<ShownGpu> gpus;
  size_t all = 0;  // The number of GPUs in the report.

  bool is_sample() const { return gpus.size() < all; }
};

// Returns all the GPUs of the report, in its order.
std::vector<ShownGpu> reported_gpus(const timeline::Trace& trace, const analysis::Report& report);

ShownGpus choose_gpus(const timeline::Trace& trace, const analysis::Report& report);

}  // namespace weave::exporters
