// The scratch file of a SpillSorter. It takes sorted batches, and gives all their items in order.
#pragma once

#include <cstddef>
#include <vector>

#include "base/file.h"
#include "base/item_type.h"

namespace weave {

// The file is a series of sorted runs, which are merged into a second file at the end. New pages
// are what makes scratch files slow, so the aim is to have one run and need no second file.
//
// Most lists arrive nearly in order, and a batch then overlaps only the end of the file. That end
// is merged with the batch and written again, which keeps the file one run.
class RunFile {
 public:
  // No more than `max_rewritten_bytes` are written again for one batch. They are held in memory.
  RunFile(const ItemType& type, size_t max_rewritten_bytes);

  void add(Bytes sorted_batch);
  // Nothing may be added afterwards.
  Mapping finish();

 private:
  ItemType type_;
  size_t max_rewritten_bytes_;
  Fd file_ = open_scratch_file();
  std::vector<size_t> run_starts_ = {0};  // These are offsets in the file.
};

}  // namespace weave
