// A list that keeps its items in the order in which they were added, in bounded memory. It is for
// events that must wait for the end of the file, but need no sorting.
#pragma once

#include <span>
#include <type_traits>
#include <vector>

#include "base/file.h"

namespace weave::timeline {

template <class T, size_t ItemsInMemory = 1 << 20>
class SpillList {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  void add(const T& item) {
    if (buffer_.size() == ItemsInMemory) spill();
    buffer_.push_back(item);
  }

  // Calls visit(item) for each item, and leaves the list empty.
  template <class Visit>
  void drain(Visit visit) {
    for (const T& item : items()) visit(item);
    *this = SpillList();
  }

  // The items stay valid for as long as the list lives. Nothing may be added afterwards.
  std::span<const T> items() {
    if (!scratch_) return buffer_;
    spill();
    mapping_ = Mapping(scratch_, kName);
    return {reinterpret_cast<const T*>(mapping_.bytes().data()),
            mapping_.bytes().size() / sizeof(T)};
  }

 private:
  static constexpr const char* kName = "the scratch file in $TMPDIR";

  void spill() {
    if (!scratch_) scratch_ = open_scratch_file();
    write_fully(scratch_, std::as_bytes(std::span(buffer_)), kName);
    buffer_.clear();
  }

  std::vector<T> buffer_;
  Fd scratch_;
  Mapping mapping_;
};

}  // namespace weave::timeline
