// A stable sort for the rows of a report.
//
// Each use of std::stable_sort takes most of a second to compile. A report has a dozen kinds of row
// and few rows of each, so they all share one sort of their indexes.
#pragma once

#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

namespace weave::analysis {

// The numbers from 0 to count - 1, in the order that `before` gives. Ties keep their order.
std::vector<size_t> sorted_indexes(size_t count, const std::function<bool(size_t, size_t)>& before);

// Puts the rows into the order that sorted_indexes() returned.
template <class Row>
void reorder(std::vector<Row>& rows, const std::vector<size_t>& order) {
  std::vector<Row> sorted;
  sorted.reserve(rows.size());
  for (const size_t index : order) sorted.push_back(std::move(rows[index]));
  rows.swap(sorted);
}

// before(a, b) says whether row a must come before row b. Ties keep their order.
template <class Row, class Before>
void sort_rows(std::vector<Row>& rows, Before before) {
  const auto row_before = [&](size_t a, size_t b) { return before(rows[a], rows[b]); };
  reorder(rows, sorted_indexes(rows.size(), row_before));
}

}  // namespace weave::analysis
