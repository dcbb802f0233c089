#include "tables/table.h"

#include <algorithm>
#include <numeric>

namespace weave::tables {

Table::Table() = default;
Table::~Table() = default;

template <class Values>
Values& Table::add(std::string name) {
  return std::get<Values>(columns.emplace_back(Column{std::move(name), Values()}).values);
}

template Integers& Table::add(std::string name);
template Unsigneds& Table::add(std::string name);
template Reals& Table::add(std::string name);
template Texts& Table::add(std::string name);

void Table::sort_by(const Integers& keys) {
  std::vector<size_t> rows = all_rows(keys.size());
  sort_rows(rows, keys);
  const auto reorder = [&](auto& values) {
    const auto unsorted = values;
    for (size_t i = 0; i < rows.size(); ++i) values[i] = unsorted[rows[i]];
  };
  for (Column& column : columns) std::visit(reorder, column.values);
}

std::vector<size_t> all_rows(size_t count) {
  std::vector<size_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

void sort_rows(std::vector<size_t>& rows, const Integers& keys) {
  std::stable_sort(rows.data(), rows.data() + rows.size(),
                   [&](size_t a, size_t b) { return keys[a] < keys[b]; });
}

}  // namespace weave::tables
