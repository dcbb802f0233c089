#include "memory/memory_tally.h"

#include <numeric>

#include "perfdata/reader.h"
#include "perfdata/sample.h"

namespace weave::memory {

MemoryTally::MemoryTally(const MemoryMap& map) : map_(&map), counts_(map.ranges().size()) {}

void MemoryTally::add(const perfdata::SampleRun& run, perfdata::FixedLayout layout) {
  for (size_t i = 0; i < run.count; ++i) {
    // While samples stay in one range they are only skipped, and then counted all at once. A store
    // to memory for each of them would double the time.
    const size_t start = i;
    while (i < run.count && layout.weight(run.body(i)) == 0 &&
           is_in_current_range(layout.phys_addr(run.body(i))))
      ++i;
    counts_[range_] += i - start;
    if (i < run.count) add(layout.phys_addr(run.body(i)), layout.weight(run.body(i)));
  }
}

void MemoryTally::add_weight(uint64_t weight) {
  if (latencies_.empty()) latencies_.resize(counts_.size());
  latencies_[range_].add(weight);
}

uint64_t MemoryTally::samples() const {
  return std::accumulate(counts_.begin(), counts_.end(), uint64_t{0});
}

uint64_t MemoryTally::outside_the_map() const {
  uint64_t outside = 0;
  // Range 0 has the samples with no address at all.
  for (size_t range = 1; range < counts_.size(); ++range) {
    if (!map_->ranges()[range].innermost) outside += counts_[range];
  }
  return outside;
}

}  // namespace weave::memory
