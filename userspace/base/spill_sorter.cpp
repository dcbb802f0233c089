#include "base/spill_sorter.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <queue>
#include <utility>
#include <vector>

namespace weave {
namespace {

using ItemType = UntypedSpillSorter::ItemType;

constexpr const char* kScratchName = "the scratch file in $TMPDIR";
constexpr size_t kFirstBufferItems = 4096;
constexpr size_t kItemsPerWrite = 4096;
constexpr size_t kPageSize = 4096;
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

// Merges the sorted runs in `items`, of which all but the last have `run_bytes`, into a new file.
// It takes from the run with the least first item for as long as no other run has a lesser one.
Mapping merge_runs(const ItemType& type, Bytes items, size_t run_bytes) {
  const auto starts_later = [&](Bytes a, Bytes b) { return type.less(b.data(), a.data()); };
  std::priority_queue<Bytes, std::vector<Bytes>, decltype(starts_later)> runs(starts_later);
  for (size_t start = 0; start < items.size(); start += run_bytes)
    runs.push(items.subspan(start, std::min(run_bytes, items.size() - start)));

  const Fd merged = open_scratch_file();
  std::vector<std::byte> batch(kItemsPerWrite * type.size);
  size_t filled = 0;
  while (!runs.empty()) {
    const Bytes run = runs.top();
    runs.pop();
    const size_t most = std::min(run.size(), batch.size() - filled);
    size_t taken = type.size;
    while (taken < most && (runs.empty() || !starts_later(run.subspan(taken), runs.top())))
      taken += type.size;
    memcpy(batch.data() + filled, run.data(), taken);
    filled += taken;
    if (taken < run.size()) runs.push(run.subspan(taken));
    if (filled == batch.size() || runs.empty())
      write_fully(merged, Bytes(batch).first(std::exchange(filled, 0)), kScratchName);
  }
  return {merged, kScratchName};
}

}  // namespace

struct UntypedSpillSorter::Storage {
  ItemType type;
  size_t items_in_memory;
  Memory buffer = {};
  Fd runs_file = Fd();
  std::vector<std::byte> last_spilled_item = {};
  bool runs_overlap = false;  // If they do not, the file is already sorted.
  Mapping sorted_file = {};
};

UntypedSpillSorter::UntypedSpillSorter(const ItemType& type, size_t items_in_memory)
    : storage_(new Storage{.type = type, .items_in_memory = items_in_memory}) {}
UntypedSpillSorter::UntypedSpillSorter(UntypedSpillSorter&& other) noexcept = default;
UntypedSpillSorter& UntypedSpillSorter::operator=(UntypedSpillSorter&& other) noexcept = default;
UntypedSpillSorter::~UntypedSpillSorter() = default;

void UntypedSpillSorter::clear() {
  *this = UntypedSpillSorter(storage_->type, storage_->items_in_memory);
}

// The buffer starts small, and then grows to its full size in one step. Pages that are not yet
// touched cost nothing, whereas growing by doubling would hold two large copies at once.
void UntypedSpillSorter::make_room() {
  const size_t limit = storage_->items_in_memory;
  if (count_ >= limit) return spill();

  const size_t item_size = storage_->type.size;
  const size_t items = count_ == 0 ? std::min(kFirstBufferItems, limit) : limit;
  Memory larger = allocate(items * item_size);
  if (count_ > 0) {
    memcpy(larger.get(), buffer_, count_ * item_size);
    const uintptr_t page = reinterpret_cast<uintptr_t>(larger.get()) / kPageSize * kPageSize;
    madvise(reinterpret_cast<void*>(page), items * item_size, MADV_HUGEPAGE);
  }
  storage_->buffer = std::move(larger);
  buffer_ = storage_->buffer.get();
  allocated_ = items;
}

void UntypedSpillSorter::spill() {
  if (count_ == 0) return;
  Storage& storage = *storage_;
  BufferSorter(storage.type, buffer_).sort(count_);
  const Bytes run(buffer_, count_ * storage.type.size);
  if (!storage.runs_file) {
    storage.runs_file = open_scratch_file();
  } else if (storage.type.less(run.data(), storage.last_spilled_item.data())) {
    storage.runs_overlap = true;
  }
  const Bytes last_item = run.last(storage.type.size);
  storage.last_spilled_item.assign(last_item.begin(), last_item.end());
  write_fully(storage.runs_file, run, kScratchName);
  count_ = 0;
}

Bytes UntypedSpillSorter::sorted() {
  Storage& storage = *storage_;
  if (storage.runs_file) {
    spill();
    storage.buffer.reset();
    buffer_ = nullptr;
    allocated_ = 0;
    storage.sorted_file = Mapping(std::exchange(storage.runs_file, Fd()), kScratchName);
    if (storage.runs_overlap) {
      storage.sorted_file = merge_runs(storage.type, storage.sorted_file.bytes(),
                                       storage.items_in_memory * storage.type.size);
    }
  }
  if (!storage.sorted_file.bytes().empty()) return storage.sorted_file.bytes();
  BufferSorter(storage.type, buffer_).sort(count_);
  return {buffer_, count_ * storage.type.size};
}

}  // namespace weave
