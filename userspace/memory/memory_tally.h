// Counts one event's samples by the range of the memory map in which they fell.
#pragma once

#include <cstdint>
#include <vector>

#include "base/distribution.h"
#include "memory/memory_map.h"

namespace weave::perfdata {
struct FixedLayout;
struct SampleRun;
}  // namespace weave::perfdata

namespace weave::memory {

class MemoryTally {
 public:
  explicit MemoryTally(const MemoryMap& map);

  // A weight is the access's latency, or 0 if the sample has none.
  void add(uint64_t address, uint64_t weight) {
    // Most samples fall in the same range as the one before.
    if (!is_in_current_range(address)) move_to(address);
    ++counts_[range_];
    if (weight != 0) add_weight(weight);
  }

  void add(const perfdata::SampleRun& run, perfdata::FixedLayout layout);

  const MemoryMap& map() const { return *map_; }
  uint64_t count_in(size_t range) const { return counts_[range]; }
  // Returns null if no sample of the event has had a weight.
  const Distribution* latency_in(size_t range) const {
    return latencies_.empty() ? nullptr : &latencies_[range];
  }

  uint64_t samples() const;
  // Returns the number of samples that have an address which no resource of the map holds.
  uint64_t outside_the_map() const;

 private:
  bool is_in_current_range(uint64_t address) const { return address - first_ <= last_offset_; }
  void move_to(uint64_t address) {
    range_ = map_->range_of(address);
    first_ = map_->first_address(range_);
    last_offset_ = map_->last_address(range_) - first_;
  }
  void add_weight(uint64_t weight);

  const MemoryMap* map_;
  // The range of the latest sample has the addresses from first_ to first_ + last_offset_.
  size_t range_ = 0;
  uint64_t first_ = 0;
  uint64_t last_offset_ = 0;
  // The index into these is a range's.
  std::vector<uint64_t> counts_;
  std::vector<Distribution> latencies_;
};

}  // namespace weave::memory
