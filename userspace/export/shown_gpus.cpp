#include "export/shown_gpus.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

namespace weave::exporters {
namespace {

constexpr size_t kMostShownInFull = 16;
constexpr size_t kOutliersAtEachEnd = 3;

std::vector<ShownGpu> reported_gpus(const timeline::Trace& trace, const analysis::Report& report) {
  std::map<std::pair<std::string_view, uint32_t>, double> idle_shares;
  for (const analysis::DeviceSummary& device : report.gpu.devices) {
    idle_shares[{device.host, device.id}] = static_cast<double>(device.span - device.busy) /
                                            static_cast<double>(std::max<uint64_t>(device.span, 1));
  }
  std::vector<ShownGpu> gpus;
  for (uint32_t i = 0; i < trace.devices.size(); ++i) {
    const auto found = idle_shares.find({trace.devices[i].host, trace.devices[i].id});
    if (found != idle_shares.end()) gpus.push_back({.device = i, .idle_share = found->second});
  }
  return gpus;
}

// Returns indexes into Trace::devices.
std::set<uint32_t> devices_of_straggler(const timeline::Trace& trace,
                                        const analysis::Report& report) {
  std::set<uint32_t> devices;
  const std::optional<analysis::Straggler>& straggler = report.answers.straggler;
  for (size_t slot = 0; straggler && slot < straggler->device_slots.size(); ++slot) {
    if (straggler->device_slots[slot]) devices.insert(trace.slot_devices[slot]);
  }
  return devices;
}

}  // namespace

ShownGpus choose_gpus(const timeline::Trace& trace, const analysis::Report& report) {
  std::vector<ShownGpu> gpus = reported_gpus(trace, report);
  const size_t all = gpus.size();
  if (all <= kMostShownInFull) return {.gpus = std::move(gpus), .all = all};

  std::sort(gpus.begin(), gpus.end(), [](const ShownGpu& a, const ShownGpu& b) {
    return a.idle_share != b.idle_share ? a.idle_share > b.idle_share : a.device < b.device;
  });
  // A straggler with slow kernels is as busy as the ranks that spin while they wait for it, so it
  // need not be at either end.
  const std::set<uint32_t> late = devices_of_straggler(trace, report);
  const auto first_late =
      std::ranges::find_if(gpus, [&](const ShownGpu& gpu) { return late.contains(gpu.device); });
  const auto late_index = static_cast<size_t>(first_late - gpus.begin());

  ShownGpus shown = {.gpus = {}, .all = all};
  for (size_t i = 0; i < all; ++i) {
    const bool is_outlier = i < kOutliersAtEachEnd || i >= all - kOutliersAtEachEnd;
    if (is_outlier || i == all / 2 || i == late_index) shown.gpus.push_back(gpus[i]);
  }
  return shown;
}

}  // namespace weave::exporters
