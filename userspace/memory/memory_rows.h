// Turns counted samples into the rows of `mem`'s tables.
#pragma once

#include <vector>

#include "memory/memory_report.h"
#include "memory/memory_tally.h"

namespace weave::memory {

// Returns one row for each type of memory that has samples, the largest first.
std::vector<MemoryRow> rows_by_type(const MemoryTally& tally);

// Returns one row for each resource that has samples, counting those of the resources inside it.
// The rows are in depth-first order, and among siblings the largest comes first.
std::vector<MemoryRow> rows_as_tree(const MemoryTally& tally);

// Adds up the rows that have the same interval, type and keys, and fills in interval_samples. The
// result is in order of time, and within each interval the largest comes first.
std::vector<MemoryRow> merge_breakdown_rows(std::vector<MemoryRow> rows);

}  // namespace weave::memory
