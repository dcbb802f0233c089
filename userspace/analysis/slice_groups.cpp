#include "analysis/slice_groups.h"

#include <map>
#include <numeric>

namespace weave::analysis {

// A group is named after one of its devices, to which the others lead.
SliceGroups::SliceGroups(const timeline::Trace& trace) : trace_(trace) {
  constexpr size_t kFewDevices = 16;
  if (trace.devices.size() <= kFewDevices) return;
  std::vector<uint32_t>& groups = group_of_device_;
  groups.resize(trace.devices.size());
  std::iota(groups.begin(), groups.end(), 0);
  const auto group_of = [&](uint32_t device) {
    while (groups[device] != device) device = groups[device] = groups[groups[device]];
    return device;
  };

  std::map<timeline::TaskId, uint32_t> first_device_of_process;
  for (size_t slot = 0; slot < trace.slot_devices.size(); ++slot) {
    const uint32_t device = trace.slot_devices[slot];
    const uint32_t first =
        first_device_of_process.try_emplace(trace.slot_pids[slot], device).first->second;
    const uint32_t joined = group_of(first);
    groups[group_of(device)] = joined;
  }
  for (uint32_t device = 0; device < groups.size(); ++device) groups[device] = group_of(device);
}

// This is a counting sort, which keeps the order within each group.
std::vector<uint32_t> SliceGroups::order_by_group(std::span<const timeline::GpuSlice> batch) const {
  const auto group_of = [&](const timeline::GpuSlice& slice) {
    return group_of_device_[trace_.device_of(slice)];
  };
  std::vector<uint32_t> next_place(group_of_device_.size());
  for (const timeline::GpuSlice& slice : batch) ++next_place[group_of(slice)];
  std::exclusive_scan(next_place.begin(), next_place.end(), next_place.begin(), 0U);
  std::vector<uint32_t> order(batch.size());
  for (uint32_t index = 0; index < batch.size(); ++index)
    order[next_place[group_of(batch[index])]++] = index;
  return order;
}

}  // namespace weave::analysis
