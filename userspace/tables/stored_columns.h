// Columns that are held in memory, which is how NumPy wants them.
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
using Texts = std::vector<uint32_t>;  // These are ids in StoredColumns::texts.

struct StoredColumns {
  struct Column {
    std::string name;
    std::variant<Integers, Unsigneds, Reals, Texts> values;
  };

  StoredColumns();
  ~StoredColumns();

  // Adds an empty column of one of the four types. The reference stays valid as more are added.
  template <class Values>
  Values& add(std::string name);

  // Sorts the rows by their keys. Rows with equal keys keep their order.
  void sort_by(const Integers& keys);

  std::deque<Column> columns;
  Interner texts;
};

}  // namespace weave::tables
