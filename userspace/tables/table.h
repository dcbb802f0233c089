// A table that is stored column by column, which is how NumPy and pandas want it.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <variant>
#include <vector>

#include "base/interner.h"

namespace weave::tables {

using Integers = std::vector<int64_t>;
using Unsigneds = std::vector<uint64_t>;  // It is for addresses and ids, which may use all 64 bits.
using Reals = std::vector<double>;
using Texts = std::vector<uint32_t>;  // These are ids in Table::texts.

struct Table {
  struct Column {
    std::string name;
    std::variant<Integers, Unsigneds, Reals, Texts> values;
  };

  Table();
  ~Table();

  // Adds an empty column of one of the four types. The reference stays valid as more are added.
  template <class Values>
  Values& add(std::string name);

  // Sorts the rows by their keys. Rows with equal keys keep their order.
  void sort_by(const Integers& keys);

  std::deque<Column> columns;
  Interner texts;
};

// The numbers of the rows from 0 to count - 1.
std::vector<size_t> all_rows(size_t count);
// Sorts row numbers by their keys. Rows with equal keys keep their order.
void sort_rows(std::vector<size_t>& rows, const Integers& keys);

}  // namespace weave::tables
