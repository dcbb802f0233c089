// The slower path of `mem`, for --sort, --interval and --time. These need the samples in time
// order, or need to know their processes, so the samples are kept until the whole file has been
// read.
#pragma once

#include <cstdint>
#include <vector>

#include "base/spill_sorter.h"
#include "base/time_window.h"
#include "memory/memory_report.h"
#include "memory/memory_tally.h"
#include "perfdata/sample.h"
#include "perfdata/tasks.h"

namespace weave::memory {

class MemoryBreakdown {
 public:
  explicit MemoryBreakdown(const MemoryOptions& options);
  ~MemoryBreakdown();

  bool is_needed() const {
    return !options_.keys.empty() || options_.interval != 0 || !options_.window.is_all();
  }

  void add_sample(const perfdata::Event& event, const perfdata::Sample& sample, bool in_kernel);
  // Takes any record that is not a sample, and keeps it if it changes a process or its maps.
  void add_other(const perfdata::Record& record, const perfdata::Metadata& meta);

  // Adds the samples in the time window to their events' tallies, and fills in each event's
  // breakdown. The index into both `tallies` and `report.events` is the event's.
  void finish(const perfdata::Metadata& meta, const MemoryMap& map,
              std::vector<MemoryTally>& tallies, MemoryReport& report);

 private:
  struct Access {
    uint64_t time, address, weight, ip;
    uint32_t pid, tid, event;
    bool in_kernel;

    bool operator<(const Access& other) const { return time < other.time; }
  };
  class Grouper;

  const MemoryOptions& options_;
  SpillSorter<Access> accesses_;
  std::vector<perfdata::TaskChange> changes_;
  TimeWindow::Bounds sample_times_ = {.first = UINT64_MAX, .last = 0};
};

}  // namespace weave::memory
