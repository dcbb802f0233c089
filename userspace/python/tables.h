// A recording as tables of columns, in time order. Knows nothing of Python.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/interner.h"

namespace weave::python {

using Integers = std::vector<int64_t>;
using Addresses = std::vector<uint64_t>;
using Reals = std::vector<double>;
using Texts = std::vector<uint32_t>;  // Ids in Table::texts.

struct Table {
  struct Column {
    std::string name;
    std::variant<Integers, Addresses, Reals, Texts> values;
  };

  // The reference stays valid as columns are added.
  template <class Values>
  Values& add(std::string name) {
    return std::get<Values>(columns.emplace_back(Column{std::move(name), Values()}).values);
  }
  void sort_by(const Integers& keys);

  std::deque<Column> columns;
  Interner texts;
};

// With `event`, only its samples. A field is a column if every sample has it.
void read_samples(const std::string& path, const std::optional<std::string>& event, Table& table);
void read_dispatches(const std::string& path, Table& table);
void read_spans(const std::string& path, Table& table);
void read_counters(const std::string& path, Table& table);

}  // namespace weave::python
