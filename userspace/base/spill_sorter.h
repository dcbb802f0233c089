#pragma once

#include <algorithm>
#include <queue>
#include <type_traits>
#include <vector>

#include "base/file.h"

namespace weave {

// Sorts any number of items by operator< in bounded memory: each full buffer is sorted and written
// to a scratch file as a run, and drain() merges the runs.
template <class T>
class SpillSorter {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  static constexpr size_t kDefaultBytes = size_t{32} << 20;

  explicit SpillSorter(size_t items_in_memory = kDefaultBytes / sizeof(T))
      : capacity_(items_in_memory) {}

  void add(const T& item) {
    if (buffer_.size() == capacity_) spill();
    // Untouched pages cost nothing, and growing would hold two copies at once.
    if (buffer_.empty()) buffer_.reserve(capacity_);
    buffer_.push_back(item);
  }

  // Calls visit(item) in order, and leaves the sorter empty.
  template <class Visit>
  void drain(Visit visit) {
    if (!scratch_) {
      sort_buffer();
      for (const T& item : std::exchange(buffer_, {})) visit(item);
      return;
    }
    spill();
    buffer_ = {};
    const Mapping mapping(std::exchange(scratch_, Fd()), kName);
    merge({reinterpret_cast<const T*>(mapping.bytes().data()), mapping.bytes().size() / sizeof(T)},
          visit);
  }

 private:
  static constexpr const char* kName = "the scratch file in $TMPDIR";

  void sort_buffer() {
    if (!std::is_sorted(buffer_.begin(), buffer_.end())) std::sort(buffer_.begin(), buffer_.end());
  }

  void spill() {
    if (!scratch_) scratch_ = open_scratch_file();
    sort_buffer();
    write_fully(scratch_, std::as_bytes(std::span(buffer_)), kName);
    buffer_.clear();
  }

  template <class Visit>
  void merge(std::span<const T> items, Visit& visit) {
    using Run = std::span<const T>;
    const auto later = [](Run a, Run b) { return b.front() < a.front(); };
    std::priority_queue<Run, std::vector<Run>, decltype(later)> runs(later);
    for (size_t start = 0; start < items.size(); start += capacity_) {
      runs.push(items.subspan(start, std::min(capacity_, items.size() - start)));
    }
    while (!runs.empty()) {
      Run run = runs.top();
      runs.pop();
      do {
        visit(run.front());
        run = run.subspan(1);
      } while (!run.empty() && (runs.empty() || !later(run, runs.top())));
      if (!run.empty()) runs.push(run);
    }
  }

  size_t capacity_;
  std::vector<T> buffer_;
  Fd scratch_;
};

}  // namespace weave
