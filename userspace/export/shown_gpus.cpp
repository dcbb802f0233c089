#include "export/shown_gpus.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "analysis/sort_rows.h"

namespace weave::exporters {
namespace {

constexpr size_t kMostShownInFull = 16;
constexpr size_t kOutliersAtEachEnd = 3;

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

std::vector<ShownGpu> sample_of(std::vector<ShownGpu> gpus) {
  analysis::sort_rows(
      gpus, [](const ShownGpu& a, const ShownGpu& b) { return a.idle_share() > b.idle_share(); });
  // A straggler with slow kernels is as busy as the ranks that spin while they wait for it, so it
  // need not be at either end.
  const auto late_index =
      static_cast<size_t>(std::ranges::find(gpus, true, &ShownGpu::is_straggler) - gpus.begin());
  std::vector<ShownGpu> sample;
  for (size_t i = 0; i < gpus.size(); ++i) {
    const bool is_outlier = i < kOutliersAtEachEnd || i >= gpus.size() - kOutliersAtEachEnd;
    if (is_outlier || i == gpus.size() / 2 || i == late_index) sample.push_back(gpus[i]);
  }
  return sample;
}

}  // namespace

std::vector<ShownGpu> reported_gpus(const timeline::Trace& trace, const analysis::Report& report) {
  std::map<std::pair<std::string_view, uint32_t>, uint32_t> indexes;
  for (uint32_t i = 0; i < trace.devices.size(); ++i)
    indexes[{trace.devices[i].host, trace.devices[i].id}] = i;
  const std::set<uint32_t> late = devices_of_straggler(trace, report);
  std::vector<ShownGpu> gpus;
  for (const analysis::DeviceSummary& summary : report.gpu.devices) {
    const uint32_t device = indexes.at({summary.host, summary.id});
    gpus.push_back({.device = device,
                    .idle_ns = summary.span - summary.busy,
                    .span_ns = summary.span,
                    .is_straggler = late.contains(device)});
  }
  return gpus;
}

ShownGpus choose_gpus(const timeline::Trace& trace, const analysis::Report& report) {
  const std::vector<ShownGpu> all = reported_gpus(trace, report);
  ShownGpus shown = {.gpus = all.size() > kMostShownInFull ? sample_of(all) : all,
                     .all = all.size()};
  std::stable_partition(shown.gpus.begin(), shown.gpus.end(),
                        [](const ShownGpu& gpu) { return gpu.is_straggler; });
  return shown;
}

}  // namespace weave::exporters
