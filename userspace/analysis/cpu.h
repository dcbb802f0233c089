#pragma once

#include "analysis/report.h"
#include "base/spill_sorter.h"

namespace weave::analysis {

// The functions in which CPU samples fell, for each event apart.
class CpuAnalysis {
 public:
  void add(const timeline::CpuSample& sample) { samples_.add({sample}); }
  void add(perfdata::TaskChange change) { changes_.push_back(std::move(change)); }

  std::vector<CpuProfile> finish(const perfdata::Metadata& meta, timeline::Recording& recording);

 private:
  struct Sample : timeline::CpuSample {
    bool operator<(const Sample& other) const { return time < other.time; }
  };

  SpillSorter<Sample> samples_;
  std::vector<perfdata::TaskChange> changes_;
};

}  // namespace weave::analysis
