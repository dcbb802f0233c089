// An index of a table's rows. SQLite makes none for a virtual table, so without it a join would
// read the whole inner table once for each row of the outer.
//
// It answers the questions that joins of a trace ask:
//
//   some columns equal given values,  AND  column A <= most,  AND  column B >= least
//
// With A and B the same, that finds the rows that start within some time. With start_ns for A and
// end_ns for B, it finds the rows that enclose or overlap some time.
//
// The entries are sorted by a hash of the equal columns and then by A, so the last match is found
// by a binary search. Each entry also has the largest B up to it. That never falls, so the first
// match is found in the same way. Between the two there may be rows that do not match, and the
// caller must test each.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tables/row_list.h"
#include "tables/table.h"

namespace weave::tables {

class RowIndex {
 public:
  // All are indexes into Table::columns. A and B must be columns of integers.
  struct Columns {
    std::vector<size_t> equal = {};
    std::optional<size_t> at_most = {}, at_least = {};

    bool operator==(const Columns&) const = default;
  };

  RowIndex(Source& source, const Table& table, const Columns& columns);

  // Returns the first position that may match, and the end. `equal` has a value for each column.
  std::pair<size_t, size_t> find(std::span<const Value> equal, int64_t most, int64_t least) const;
  size_t row_at(size_t position) const { return entries_[position].row; }

 private:
  struct Entry {
    uint64_t hash;
    int64_t order;
    size_t row;

    auto operator<=>(const Entry&) const = default;
  };

  SpillSorter<Entry> storage_;
  std::span<const Entry> entries_;
  RowList<int64_t> largest_so_far_;  // It is empty without a column B.
};

}  // namespace weave::tables
