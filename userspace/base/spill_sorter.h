// Sorts more items than fit in memory, by spilling them to a scratch file.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <span>
#include <type_traits>

#include "base/file.h"
#include "base/item_type.h"
#include "base/partition_near.h"

namespace weave {

// The part of SpillSorter that does not depend on the type of the items, and so compiles once.
//
// Items collect in a buffer. If they never fill it, they are sorted where they are, and no file is
// made. Otherwise its two halves take turns: while one fills, another thread sorts the other and
// adds it to a RunFile.
class UntypedSpillSorter {
 public:
  UntypedSpillSorter(const ItemType& type, size_t items_in_memory);
  UntypedSpillSorter(UntypedSpillSorter&& other) noexcept;
  UntypedSpillSorter& operator=(UntypedSpillSorter&& other) noexcept;
  ~UntypedSpillSorter();

  // Returns the place for one more item. The caller passes the size, which it knows as a constant.
  void* append(size_t item_size) {
    if (count_ == allocated_) make_room();
    return buffer_ + item_size * count_++;
  }

  Bytes sorted();
  void clear();

 private:
  struct Storage;

  void make_room();
  void grow();
  void open_next_part();
  void spill();

  std::byte* buffer_ = nullptr;  // Once there is a file, it is the half that is being filled.
  size_t count_ = 0;             // The items in the buffer.
  size_t allocated_ = 0;         // The items that the buffer has room for.
  std::unique_ptr<Storage> storage_;
};

// Sorts any number of items by operator<, in bounded memory. Equal items may come in any order.
template <class T>
class SpillSorter {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= alignof(std::max_align_t));

 public:
  static constexpr size_t kDefaultBytes = size_t{32} << 20;

  explicit SpillSorter(size_t items_in_memory = kDefaultBytes / sizeof(T))
      : sorter_({.size = sizeof(T),
                 .less = less,
                 .count_sorted = count_sorted,
                 .count_up_to = count_up_to,
                 .sort = sort,
                 .merge = merge},
                items_in_memory) {}

  void add(const T& item) { new (sorter_.append(sizeof(T))) T(item); }
  // Builds the item in its place. Copying one that has just been filled in field by field makes the
  // CPU wait for those stores. `make` must not throw.
  template <class Make>
  void add_made_by(Make make) {
    new (sorter_.append(sizeof(T))) T(make());
  }

  // The result is valid for as long as the sorter lives. Nothing may be added afterwards.
  std::span<const T> sorted() {
    const Bytes bytes = sorter_.sorted();
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  // Calls visit(item) for each item in order, and leaves the sorter empty.
  template <class Visit>
  void drain(const Visit& visit) {
    for (const T& item : sorted()) visit(item);
    sorter_.clear();
  }

 private:
  static bool less(const void* a, const void* b) {
    return *static_cast<const T*>(a) < *static_cast<const T*>(b);
  }

  static size_t count_sorted(const void* items, size_t count) {
    const T* first = static_cast<const T*>(items);
    return static_cast<size_t>(std::is_sorted_until(first, first + count) - first);
  }

  static size_t count_up_to(const void* items, size_t count, const void* limit) {
    return partition_near(std::span(static_cast<const T*>(items), count), 0,
                          [&](const T& item) { return !less(limit, &item); });
  }

  static void sort(void* items, size_t count) {
    std::sort(static_cast<T*>(items), static_cast<T*>(items) + count);
  }

  // std::merge does not allow its output to overlap an input, and std::inplace_merge is slow to
  // compile. Once the left items run out, the remaining right ones are already in their places.
  static void merge(const void* left_items, size_t left_count, void* items, size_t right_count) {
    const T* left = static_cast<const T*>(left_items);
    T* out = static_cast<T*>(items);
    const T* right = out + left_count;
    const T* const right_end = right + right_count;
    while (out != right) *out++ = right != right_end && *right < *left ? *right++ : *left++;
  }

  UntypedSpillSorter sorter_;
};

}  // namespace weave
