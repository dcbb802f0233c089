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
    if (scratch_) {
      const Mapping spilled(scratch_, kName);
      const std::span items(reinterpret_cast<const T*>(spilled.bytes().data()),
                            spilled.bytes().size() / sizeof(T));
      for (const T& item : items) visit(item);
    }
    for (const T& item : buffer_) visit(item);
    *this = SpillList();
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
};

}  // namespace weave::timeline
