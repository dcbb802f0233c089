#include "tables/row_index.h"

#include <algorithm>
#include <functional>
#include <string_view>

#include "tables/source.h"

namespace weave::tables {
namespace {

uint64_t hash_of(std::span<const Value> values) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  uint64_t hash = 0;
  for (const Value& value : values) {
    const uint64_t own = value.is<std::string_view>() ? std::hash<std::string_view>()(value.text())
                                                      : static_cast<uint64_t>(value.integer());
    hash = (hash + own) * kGoldenRatio;
  }
  return hash;
}

}  // namespace

RowIndex::RowIndex(Source& source, const Table& table, const Columns& columns) {
  const auto value_of = [&](size_t column, size_t row) {
    const Value value = table.columns[column].value(source, row);
    return value.is<std::string_view>() ? Value(source.as_utf8(value.text())) : value;
  };
  const std::optional<size_t> ordering = columns.at_most ? columns.at_most : columns.at_least;
  std::vector<Value> equal;
  table.for_each_row(source, [&](size_t row) {
    const Value order = ordering ? value_of(*ordering, row) : Value(0);
    if (order.is_null()) return;  // It is within no bound.
    equal.clear();
    for (const size_t column : columns.equal) equal.push_back(value_of(column, row));
    storage_.add({.hash = hash_of(equal), .order = order.integer(), .row = row});
  });
  entries_ = storage_.sorted();
  if (!columns.at_least) return;

  int64_t largest = INT64_MIN;
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (i > 0 && entries_[i].hash != entries_[i - 1].hash) largest = INT64_MIN;
    const Value value = value_of(*columns.at_least, entries_[i].row);
    if (!value.is_null()) largest = std::max(largest, value.integer());
    largest_so_far_.add(largest);
  }
  largest_so_far_.finish();
}

std::pair<size_t, size_t> RowIndex::find(std::span<const Value> equal, int64_t most,
                                         int64_t least) const {
  const uint64_t hash = hash_of(equal);
  const Entry* const all = entries_.data();
  const Entry* const end =
      std::upper_bound(all, all + entries_.size(), Entry{hash, most, SIZE_MAX});
  const Entry* const first = std::partition_point(all, end, [&](const Entry& entry) {
    if (entry.hash != hash) return true;
    return largest_so_far_.size() != 0 &&
           largest_so_far_[static_cast<size_t>(&entry - all)] < least;
  });
  return {static_cast<size_t>(first - all), static_cast<size_t>(end - all)};
}

}  // namespace weave::tables
