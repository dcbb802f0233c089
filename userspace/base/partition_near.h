// A binary search for callers whose successive answers lie close together.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace weave {

// Returns the index of the first item for which before(item) is false, as std::partition_point
// does. It steps away from `hint` in strides that double until it has passed the answer, and then
// bisects the last stride. So its time grows with the logarithm of the distance from the hint.
template <class T, class Before>
size_t partition_near(std::span<const T> items, size_t hint, Before before) {
  size_t low = std::min(hint, items.size());
  size_t high = low;
  for (size_t step = 1; high < items.size() && before(items[high]); step *= 2) {
    low = high + 1;
    high = std::min(high + step, items.size());
  }
  for (size_t step = 1; low > 0 && !before(items[low - 1]); step *= 2) {
    high = low - 1;
    low -= std::min(step, low);
  }
  return static_cast<size_t>(
      std::partition_point(items.begin() + low, items.begin() + high, before) - items.begin());
}

}  // namespace weave
