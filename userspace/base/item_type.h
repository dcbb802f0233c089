// What the code that sorts needs to know of a type, so that it compiles once for all types.
#pragma once

#include <cstddef>

namespace weave {

// The loops that compare many items are compiled for each type, with the comparison inlined.
struct ItemType {
  size_t size;
  bool (*less)(const void* a, const void* b);
  // Returns how many items at the start are already in order.
  size_t (*count_sorted)(const void* items, size_t count);
  // Returns how many of the sorted items are not greater than `limit`. It is quickest if few are.
  size_t (*count_up_to)(const void* items, size_t count, const void* limit);
  void (*sort)(void* items, size_t count);
  // `items` has a gap of `left_count` items and then `right_count` sorted ones. This merges those
  // with the sorted items at `left`, which come first among equals.
  void (*merge)(const void* left, size_t left_count, void* items, size_t right_count);
};

}  // namespace weave
