// One event's samples, counted by the piece of the memory map in which they fell.
#pragma once

#include "analysis/memory.h"
#include "memory/memory_map.h"
#include "perfdata/sample.h"

namespace weave::analysis {

class MemoryTally {
 public:
  explicit MemoryTally(const memory::MemoryMap& map) : map_(&map), counts_(map.pieces().size()) {}

  void add(uint64_t address, uint64_t weight) {
    // Most samples fall where the last one did.
    if (address - first_ > extent_) move_to(address);
    ++counts_[piece_];
    if (weight != 0) add_weight(weight);
  }

  void add(const perfdata::SampleRun& run, perfdata::FixedLayout layout);

  uint64_t samples() const;
  uint64_t outside_the_map() const;
  std::vector<MemoryRow> by_type() const;
  std::vector<MemoryRow> as_tree() const;

 private:
  void move_to(uint64_t address) {
    piece_ = map_->piece_of(address);
    first_ = map_->first_address(piece_);
    extent_ = map_->last_address(piece_) - first_;
  }
  void add_weight(uint64_t weight);
  void add_piece_to(MemoryRow& row, size_t piece) const;

  const memory::MemoryMap* map_;
  size_t piece_ = 0;
  uint64_t first_ = 0;
  uint64_t extent_ = 0;
  std::vector<uint64_t> counts_;
  std::vector<Distribution> latencies_;
};

}  // namespace weave::analysis
