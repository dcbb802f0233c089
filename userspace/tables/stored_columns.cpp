#include "tables/stored_columns.h"

#include <algorithm>
#include <numeric>

namespace weave::tables {

StoredColumns::StoredColumns() = default;
StoredColumns::~StoredColumns() = default;

template <class Values>
Values& StoredColumns::add(std::string name) {
  return std::get<Values>(columns.emplace_back(Column{std::move(name), Values()}).values);
}

template Integers& StoredColumns::add(std::string name);
template Unsigneds& StoredColumns::add(std::string name);
template Reals& StoredColumns::add(std::string name);
template Texts& StoredColumns::add(std::string name);

void StoredColumns::sort_by(const Integers& keys) {
  std::vector<size_t> rows(keys.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::stable_sort(rows.data(), rows.data() + rows.size(),
                   [&](size_t a, size_t b) { return keys[a] < keys[b]; });
  const auto reorder = [&](auto& values) {
    const auto unsorted = values;
    for (size_t i = 0; i < rows.size(); ++i) values[i] = unsorted[rows[i]];
  };
  for (Column& column : columns) std::visit(reorder, column.values);
}

}  // namespace weave::tables
