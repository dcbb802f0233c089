#include "base/spill_sorter.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "base/background.h"
#include "base/old_glibc.h"
#include "base/run_file.h"

namespace weave {
namespace {

constexpr size_t kFirstBufferItems = 4096;
// Where the runs are shorter than this on average, sorting afresh is quicker than merging them.
constexpr size_t kMinMeanRunLength = 8;

// Memory that is not initialised, so that its pages cost nothing until they are written.
using Memory = std::unique_ptr<std::byte[]>;
Memory allocate(size_t bytes) { return std::make_unique_for_overwrite<std::byte[]>(bytes); }

// Returns the first index in [low, high) for which before(index) is false, or else `high`.
template <class Before>
size_t bisect(size_t low, size_t high, Before before) {
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    if (before(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Sorts a buffer. perf writes its rings one after another, so the items mostly come as long sorted
// runs that hardly overlap. This finds the runs, and merges neighbours in pairs until one is left.
class BufferSorter {
 public:
  BufferSorter(const ItemType& type, std::byte* items) : type_(type), items_(items) {}

  void sort(size_t count) {
    std::vector<size_t> bounds = {0};  // Run i is from bounds[i] up to bounds[i + 1].
    while (bounds.back() != count) {
      if (bounds.size() > count / kMinMeanRunLength + 1) return type_.sort(items_, count);
      const size_t start = bounds.back();
      bounds.push_back(start + type_.count_sorted(item(start), count - start));
    }
    const size_t runs = bounds.size() - 1;
    if (runs > 1) left_ = allocate(count * type_.size);
    for (size_t width = 1; width < runs; width *= 2) {
      for (size_t run = 0; run + width < runs; run += 2 * width)
        merge(bounds[run], bounds[run + width], bounds[std::min(run + 2 * width, runs)]);
    }
  }

 private:
  std::byte* item(size_t index) const { return items_ + index * type_.size; }
  bool less(size_t a, size_t b) const { return type_.less(item(a), item(b)); }

  // Merges [start, middle) with [middle, end). Only the items where the two overlap are moved.
  void merge(size_t start, size_t middle, size_t end) {
    start = bisect(start, middle, [&](size_t index) { return !less(middle, index); });
    end = bisect(middle, end, [&](size_t index) { return less(index, middle - 1); });
    const size_t left_bytes = (middle - start) * type_.size;
    if (left_bytes == 0) return;
    memcpy(left_.get(), item(start), left_bytes);
    type_.merge(left_.get(), middle - start, item(start), end - middle);
  }

  const ItemType& type_;
  std::byte* items_;
  Memory left_;  // All merges share this, so that each of its pages is faulted in only once.
};

}  // namespace

struct UntypedSpillSorter::Storage {
  ItemType type;
  size_t half;  // The items in half of the full-sized buffer.
  Memory buffer = {};
  std::optional<RunFile> runs = {};
  Mapping sorted_file = {};
  Background background = {};
};

UntypedSpillSorter::UntypedSpillSorter(const ItemType& type, size_t items_in_memory)
    : storage_(new Storage{.type = type, .half = (items_in_memory + 1) / 2}) {}
UntypedSpillSorter::UntypedSpillSorter(UntypedSpillSorter&& other) noexcept = default;
UntypedSpillSorter& UntypedSpillSorter::operator=(UntypedSpillSorter&& other) noexcept = default;
UntypedSpillSorter::~UntypedSpillSorter() = default;

void UntypedSpillSorter::clear() { *this = UntypedSpillSorter(storage_->type, 2 * storage_->half); }

void UntypedSpillSorter::make_room() {
  Storage& storage = *storage_;
  if (storage.runs) return spill();
  if (count_ < 2 * storage.half) return count_ <= kFirstBufferItems ? grow() : open_next_part();

  // Both halves are full, so both are spilled.
  storage.runs.emplace(storage.type, count_ * storage.type.size);
  allocated_ = storage.half;
  for (int i = 0; i < 2; ++i) {
    count_ = storage.half;
    spill();
  }
}

// The buffer starts small, and then grows to its full size in one step. Pages that are not yet
// touched cost nothing, whereas growing by doubling would hold two large copies at once.
void UntypedSpillSorter::grow() {
  const size_t limit = 2 * storage_->half, item_size = storage_->type.size;
  const size_t items = count_ == 0 ? std::min(kFirstBufferItems, limit) : limit;
  Memory larger = allocate(items * item_size);
  if (count_ > 0) memcpy(larger.get(), buffer_, count_ * item_size);
  storage_->buffer = std::move(larger);
  buffer_ = storage_->buffer.get();
  allocated_ = count_ == 0 ? items : count_;
  if (count_ > 0) open_next_part();
}

// Clearing fresh pages takes as long as filling them, and far longer in a virtual machine that has
// given its free memory back. So another thread touches each part while the one before it fills.
void UntypedSpillSorter::open_next_part() {
  constexpr size_t kPartBytes = size_t{4} << 20;
  const size_t limit = 2 * storage_->half, item_size = storage_->type.size;
  const size_t part = std::max(kPartBytes / item_size, size_t{1});
  const bool is_growing_large = count_ >= part;
  allocated_ = std::min(limit, count_ + part);
  const size_t bytes = std::min(part, limit - allocated_) * item_size;
  if (!is_growing_large || bytes == 0) return;
  const auto start = reinterpret_cast<uintptr_t>(buffer_ + allocated_ * item_size);
  storage_->background.start([start, bytes] {
    const auto page = static_cast<uintptr_t>(getpagesize());
    madvise(reinterpret_cast<void*>(start / page * page), bytes, MADV_POPULATE_WRITE);
  });
}

// Starting a job waits for the previous one, which was the last to use the other half.
void UntypedSpillSorter::spill() {
  Storage& storage = *storage_;
  storage.background.start([&storage, items = buffer_, count = count_] {
    BufferSorter(storage.type, items).sort(count);
    storage.runs->add({items, count * storage.type.size});
  });
  std::byte* const first_half = storage.buffer.get();
  buffer_ = buffer_ == first_half ? first_half + storage.half * storage.type.size : first_half;
  count_ = 0;
}

Bytes UntypedSpillSorter::sorted() {
  Storage& storage = *storage_;
  if (storage.runs) spill();
  storage.background.wait();
  if (storage.runs) {
    storage.buffer.reset();
    buffer_ = nullptr;
    allocated_ = 0;
    storage.sorted_file = storage.runs->finish();
    storage.runs.reset();
  }
  if (!storage.sorted_file.bytes().empty()) return storage.sorted_file.bytes();
  BufferSorter(storage.type, buffer_).sort(count_);
  return {buffer_, count_ * storage.type.size};
}

}  // namespace weave
