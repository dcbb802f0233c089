#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <queue>
#include <type_traits>
#include <vector>

#include "base/file.h"

namespace weave {

// Sorts any number of items by operator< in bounded memory: each full buffer is sorted and written
// to a scratch file as a run, and the runs are merged into a file that is then mapped.
template <class T>
class SpillSorter {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  static constexpr size_t kDefaultBytes = size_t{32} << 20;

  explicit SpillSorter(size_t items_in_memory = kDefaultBytes / sizeof(T))
      : capacity_(items_in_memory) {}

  void add(const T& item) {
    if (buffer_.size() == buffer_.capacity()) make_room();
    buffer_.push_back(item);
  }

  // Valid as long as the sorter. Nothing may be added after it.
  std::span<const T> sorted() {
    if (!scratch_ && mapping_.bytes().empty()) {
      sort_buffer();
      return buffer_;
    }
    if (scratch_) {
      spill();
      buffer_ = std::vector<T>();
      mapping_ = Mapping(std::exchange(scratch_, Fd()), kName);
      if (!runs_in_order_) merge();
    }
    return mapped();
  }

  // Calls visit(item) in order, and leaves the sorter empty.
  template <class Visit>
  void drain(Visit visit) {
    for (const T& item : sorted()) visit(item);
    *this = SpillSorter(capacity_);
  }

 private:
  static constexpr const char* kName = "the scratch file in $TMPDIR";
  static constexpr size_t kSmall = 4096;

  std::span<const T> mapped() const {
    return {reinterpret_cast<const T*>(mapping_.bytes().data()),
            mapping_.bytes().size() / sizeof(T)};
  }

  // Untouched pages cost nothing, and growing by steps would hold two copies at once.
  void make_room() {
    if (buffer_.size() >= capacity_) return spill();
    buffer_.reserve(buffer_.empty() ? std::min(kSmall, capacity_) : capacity_);
    const auto start = reinterpret_cast<uintptr_t>(buffer_.data());
    if (!buffer_.empty())
      madvise(reinterpret_cast<void*>(start / 4096 * 4096), capacity_ * sizeof(T), MADV_HUGEPAGE);
  }

  // perf writes ring by ring, which gives long runs that hardly overlap.
  void sort_buffer() {
    std::vector<typename std::vector<T>::iterator> bounds = {buffer_.begin()};
    while (bounds.back() != buffer_.end()) {
      if (bounds.size() > buffer_.size() / 8 + 1) return std::sort(buffer_.begin(), buffer_.end());
      bounds.push_back(std::is_sorted_until(bounds.back(), buffer_.end()));
    }
    for (size_t step = 1; step + 1 < bounds.size(); step *= 2) {
      for (size_t i = 0; i + step + 1 < bounds.size(); i += 2 * step) {
        const auto middle = bounds[i + step];
        const auto last = bounds[std::min(i + 2 * step, bounds.size() - 1)];
        std::inplace_merge(std::upper_bound(bounds[i], middle, *middle), middle,
                           std::lower_bound(middle, last, middle[-1]));
      }
    }
  }

  void spill() {
    if (buffer_.empty()) return;
    sort_buffer();
    if (scratch_ && buffer_.front() < last_spilled_) runs_in_order_ = false;
    if (!scratch_) scratch_ = open_scratch_file();
    last_spilled_ = buffer_.back();
    write_fully(scratch_, std::as_bytes(std::span(buffer_)), kName);
    buffer_.clear();
  }

  void merge() {
    using Run = std::span<const T>;
    const auto later = [](Run a, Run b) { return b.front() < a.front(); };
    std::priority_queue<Run, std::vector<Run>, decltype(later)> runs(later);
    const Run items = mapped();
    for (size_t start = 0; start < items.size(); start += capacity_) {
      runs.push(items.subspan(start, std::min(capacity_, items.size() - start)));
    }
    const Fd merged = open_scratch_file();
    std::vector<T> out;
    while (!runs.empty()) {
      Run run = runs.top();
      runs.pop();
      do {
        out.push_back(run.front());
        run = run.subspan(1);
      } while (!run.empty() && out.size() < kSmall && (runs.empty() || !later(run, runs.top())));
      if (!run.empty()) runs.push(run);
      if (out.size() < kSmall && !runs.empty()) continue;
      write_fully(merged, std::as_bytes(std::span(out)), kName);
      out.clear();
    }
    mapping_ = Mapping(merged, kName);
  }

  size_t capacity_;
  std::vector<T> buffer_;
  Fd scratch_;
  Mapping mapping_;
  T last_spilled_{};
  bool runs_in_order_ = true;
};

// The first place in `items` at which before(item) is false. It is quick when that is near `hint`.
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
