// Joins device work to the calls that launched it, and sums it up by device and kernel.
#pragma once

#include "analysis/report.h"
#include "base/spill_sorter.h"

namespace weave::analysis {

class GpuAnalysis {
 public:
  void add(const timeline::Operation& operation);
  void add(const timeline::ApiCall& call);

  // Adds to the recording's losses and warnings.
  GpuSummary finish(timeline::Recording& recording);

 private:
  // Sorting brings each call right before the operations that carry its id.
  struct Item {
    timeline::Operation operation;
    bool is_operation;

    bool operator<(const Item& other) const;
  };

  SpillSorter<Item> items_;
};

}  // namespace weave::analysis
