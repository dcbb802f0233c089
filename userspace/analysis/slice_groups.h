// Visits the GPU slices of many ranks in an order that suits the CPU's caches.
//
// In order of time, each slice of a large job is another rank's, and so needs other calls, stacks
// and sums than the one before it. With a thousand ranks, those are never in the cache.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "timeline/trace.h"

namespace weave::analysis {

// A group is a set of devices that share no process with any other, such as the GPUs of one rank.
class SliceGroups {
 public:
  explicit SliceGroups(const timeline::Trace& trace);

  // Calls visit(slice) for every slice. Those of one group come in the order of their starts.
  template <class Visit>
  void for_each(Visit visit) {
    const std::span<const timeline::GpuSlice> all = trace_.gpu_slices;
    if (group_of_device_.empty()) {
      for (const timeline::GpuSlice& slice : all) visit(slice);
      return;
    }
    for (size_t start = 0; start < all.size(); start += kBatchSlices) {
      const auto batch = all.subspan(start, std::min(kBatchSlices, all.size() - start));
      const std::vector<uint32_t> order = order_by_group(batch);
      for (size_t i = 0; i < order.size(); ++i) {
        __builtin_prefetch(&batch[order[std::min(i + kPrefetchSlices, order.size() - 1)]]);
        visit(batch[order[i]]);
      }
    }
  }

 private:
  static constexpr size_t kBatchSlices = 1 << 20, kPrefetchSlices = 8;

  std::vector<uint32_t> order_by_group(std::span<const timeline::GpuSlice> batch) const;

  const timeline::Trace& trace_;
  std::vector<uint32_t> group_of_device_;  // It is empty if there are too few devices to matter.
};

}  // namespace weave::analysis
