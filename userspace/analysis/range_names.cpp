#include "analysis/range_names.h"

#include <algorithm>
#include <optional>

#include "base/partition_near.h"

namespace weave::analysis {

using timeline::ThreadSlice;

// Ranges come by thread and by start, outer before inner. They need not nest, so one that has ended
// may still lie under a later one. Of several changes at one instant, only the last is kept.
RangeNames::RangeNames(std::span<const ThreadSlice> ranges) {
  std::vector<const ThreadSlice*> open;
  std::optional<Change> latest;
  const auto note_change = [&](timeline::TaskId tid, uint64_t time) {
    const Change change = {
        .time = time, .tid = tid, .name = open.empty() ? kNoName : open.back()->name};
    if (latest && *latest < change) storage_.add(*latest);
    latest = change;
  };
  const auto end_innermost = [&] {
    const ThreadSlice& ended = *open.back();
    while (!open.empty() && open.back()->end <= ended.end) open.pop_back();
    note_change(ended.tid, ended.end);
  };
  for (const ThreadSlice& range : ranges) {
    while (!open.empty() && (open.back()->tid != range.tid || open.back()->end <= range.start))
      end_innermost();
    open.push_back(&range);
    note_change(range.tid, range.start);
  }
  while (!open.empty()) end_innermost();
  if (latest) storage_.add(*latest);
  changes_ = storage_.sorted();
}

size_t RangeNames::first_change_after(timeline::TaskId tid, uint64_t time) {
  const Change wanted = {.time = time, .tid = tid, .name = kNoName};
  return hint_ = partition_near(changes_, hint_,
                                [&](const Change& change) { return !(wanted < change); });
}

// Each thread's last change is to no range, so the change before a thread's first is right for it.
uint32_t RangeNames::at(timeline::TaskId tid, uint64_t time) {
  const size_t next = first_change_after(tid, time);
  return next == 0 ? kNoName : changes_[next - 1].name;
}

void RangeNames::split(IdleSlice slice, std::vector<IdleSlice>& slices) {
  const uint64_t end = slice.end;
  for (size_t next = first_change_after(slice.tid, slice.start); slice.start < end; ++next) {
    const bool changes_again = next < changes_.size() && changes_[next].tid == slice.tid;
    slice.end = changes_again ? std::min(end, changes_[next].time) : end;
    slice.range = next == 0 ? kNoName : changes_[next - 1].name;
    slices.push_back(slice);
    slice.start = slice.end;
    slice.spare_sample_ns = 0;
  }
}

}  // namespace weave::analysis
