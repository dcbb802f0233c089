#include "analysis/sort_rows.h"

#include <algorithm>
#include <numeric>

namespace weave::analysis {

std::vector<size_t> sorted_indexes(size_t count,
                                   const std::function<bool(size_t, size_t)>& before) {
  std::vector<size_t> indexes(count);
  std::iota(indexes.begin(), indexes.end(), 0);
  std::stable_sort(indexes.data(), indexes.data() + count,
                   [&](size_t a, size_t b) { return before(a, b); });
  return indexes;
}

}  // namespace weave::analysis
