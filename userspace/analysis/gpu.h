// Sums device work by device and by kernel.
#pragma once

#include "analysis/report.h"
#include "analysis/selection.h"

namespace weave::analysis {

// Its devices are in the trace's order, unselected ones too. Adds to the losses and warnings.
GpuSummary summarise_gpus(const timeline::Trace& trace, const Selection& selection, Report& report);

// NCCL's and RCCL's kernels, which spin while they wait for other ranks.
bool is_collective(std::string_view kernel);

// The time that a union of intervals covers; they come in the order of their starts.
class Coverage {
 public:
  void add(uint64_t start, uint64_t end, const Selection& selection) {
    if (end <= until_) return;
    covered += selection.overlap(std::max(start, until_), end);
    until_ = end;
  }
  uint64_t until() const { return until_; }

  uint64_t covered = 0;

 private:
  uint64_t until_ = 0;
};

}  // namespace weave::analysis
