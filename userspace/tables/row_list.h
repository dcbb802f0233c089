// A list of any length in bounded memory, for rows that an analysis can only give one after the
// other.
#pragma once

#include <cstddef>
#include <span>

#include "base/spill_sorter.h"

namespace weave::tables {

template <class Row>
class RowList {
 public:
  void add(const Row& row) { storage_.add({row, size_++}); }
  // Call this after the last add(), and before reading a row.
  void finish() { rows_ = storage_.sorted(); }

  size_t size() const { return size_; }
  const Row& operator[](size_t index) const { return rows_[index].row; }

 private:
  // The sorter finds these in order already, and only has to store them.
  struct Numbered {
    Row row;
    size_t number;

    bool operator<(const Numbered& other) const { return number < other.number; }
  };

  SpillSorter<Numbered> storage_;
  std::span<const Numbered> rows_;
  size_t size_ = 0;
};

}  // namespace weave::tables
