// The slower half of `mem`: whatever needs the samples in time order, or their processes.
#pragma once

#include "analysis/memory_tally.h"
#include "base/spill_sorter.h"
#include "perfdata/sample.h"
#include "perfdata/tasks.h"

namespace weave::analysis {

class MemoryBreakdown {
 public:
  explicit MemoryBreakdown(const MemoryOptions& options) : options_(options) {}

  bool is_needed() const {
    return !options_.keys.empty() || options_.interval != 0 || !options_.window.is_all();
  }

  void add(const perfdata::Record& record, const perfdata::Event& event,
           const perfdata::Sample& sample);
  void add(perfdata::TaskChange change) { changes_.push_back(std::move(change)); }

  // Adds the samples in the window to their event's tally, and fills in its breakdown. Both vectors
  // go by the event's index.
  void finish(const perfdata::Metadata& meta, const memory::MemoryMap& map,
              std::vector<MemoryTally>& tallies, MemoryReport& report);

 private:
  struct Access {
    uint64_t time, address, weight, ip;
    uint32_t pid, tid, event;
    bool in_kernel;

    bool operator<(const Access& other) const { return time < other.time; }
  };

  const MemoryOptions& options_;
  SpillSorter<Access> accesses_;
  std::vector<perfdata::TaskChange> changes_;
  TimeWindow::Span span_ = {UINT64_MAX, 0};
};

}  // namespace weave::analysis
