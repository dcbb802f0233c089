#include "analysis/gpu.h"

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/collective_kernels.h"
#include "analysis/coverage.h"
#include "analysis/graph_runs.h"
#include "analysis/selection.h"
#include "analysis/slice_groups.h"
#include "analysis/sort_rows.h"
#include "base/flat_map.h"
#include "base/progress.h"

namespace weave::analysis {
namespace {

using timeline::GpuSlice;
using timeline::OperationKind;

// When one device was busy.
struct BusyTime {
  std::optional<uint64_t> first_start;
  Coverage all;
  Coverage useful;                         // It leaves out collective kernels.
  Coverage kernels, collectives, compute;  // The first is the union of the other two.
};

class GpuSummer {
 public:
  GpuSummer(const timeline::Trace& trace, const Selection& selection,
            const CollectiveKernels& collectives)
      : trace_(trace),
        selection_(selection),
        collectives_(collectives),
        graphs_(trace),
        busy_(trace.devices.size()) {
    summary_.devices.reserve(trace.devices.size());
    for (const timeline::TraceDevice& device : trace.devices)
      summary_.devices.push_back({device, {}});
  }

  void add(const GpuSlice& slice) {
    if (!selection_.has_owner(slice)) return;
    const uint32_t device = trace_.device_of(slice);
    const bool is_kernel = slice.kind == OperationKind::kKernel;

    BusyTime& busy = busy_[device];
    if (!busy.first_start) busy.first_start = slice.start;
    busy.all.add(slice, selection_);
    const bool is_collective = collectives_.has(slice);
    if (!is_collective) busy.useful.add(slice, selection_);
    if (is_kernel && !collectives_.empty()) {
      busy.kernels.add(slice, selection_);
      (is_collective ? busy.collectives : busy.compute).add(slice, selection_);
    }

    const bool is_later_node = graphs_.is_later_node(slice);
    if (!selection_.has(slice)) return;
    if (is_kernel) {
      add_kernel(slice, device, is_later_node);
    } else {
      add_copy(slice, device);
    }
  }

  GpuSummary finish();

 private:
  void add_kernel(const GpuSlice& slice, uint32_t device_index, bool is_later_node);
  void add_copy(const GpuSlice& slice, uint32_t device_index);

  const timeline::Trace& trace_;
  const Selection& selection_;
  const CollectiveKernels& collectives_;
  GraphRuns graphs_;
  GpuSummary summary_;
  std::vector<BusyTime> busy_;
  // These locate rows of the summary, by a device and a kernel's name or a kind of copy.
  FlatMap<uint32_t> kernel_row_plus_one_, copy_row_plus_one_;
};

void GpuSummer::add_kernel(const GpuSlice& slice, uint32_t device_index, bool is_later_node) {
  DeviceSummary& device = summary_.devices[device_index];
  uint32_t& row_plus_one = kernel_row_plus_one_[{device_index, trace_.name_of(slice)}];
  if (row_plus_one == 0) {
    Kernel& row = summary_.kernels.emplace_back();
    row.name = trace_.names.text(trace_.name_of(slice));
    row.device = device.id;
    row.host = device.host;
    row_plus_one = static_cast<uint32_t>(summary_.kernels.size());
  }
  Kernel& kernel = summary_.kernels[row_plus_one - 1];
  ++device.dispatches;
  kernel.duration.add(slice.end - slice.start);

  const timeline::ThreadSlice* launch = trace_.launch_of(slice);
  if (launch == nullptr) {
    ++summary_.uncorrelated;
  } else if (slice.start < launch->start) {
    ++summary_.before_launch;
  } else if (!is_later_node) {
    kernel.launch_latency.add(slice.start - launch->start);
  }
}

void GpuSummer::add_copy(const GpuSlice& slice, uint32_t device_index) {
  uint32_t& row_plus_one = copy_row_plus_one_[{device_index, static_cast<uint64_t>(slice.kind)}];
  if (row_plus_one == 0) {
    const DeviceSummary& device = summary_.devices[device_index];
    Copies& row = summary_.copies.emplace_back();
    row.kind = slice.kind;
    row.device = device.id;
    row.host = device.host;
    row_plus_one = static_cast<uint32_t>(summary_.copies.size());
  }
  Copies& copies = summary_.copies[row_plus_one - 1];
  copies.bytes += slice.bytes;
  if (slice.host_memory != timeline::HostMemory::kUnknown) {
    const bool is_pageable = slice.host_memory == timeline::HostMemory::kPageable;
    copies.pageable_bytes = copies.pageable_bytes.value_or(0) + (is_pageable ? slice.bytes : 0);
  }
  copies.duration.add(slice.end - slice.start);
}

std::vector<KernelTotal> merge_devices(const std::vector<Kernel>& kernels) {
  std::vector<KernelTotal> totals;
  std::map<std::string_view, size_t> indexes;
  for (size_t row = 0; row < kernels.size(); ++row) {
    const Kernel& kernel = kernels[row];
    const auto [index, is_new] = indexes.try_emplace(kernel.name, totals.size());
    if (is_new) totals.emplace_back().name = kernel.name;
    KernelTotal& total = totals[index->second];
    total.ns += kernel.duration.total();
    total.rows.push_back(row);
  }
  sort_rows(totals, [](const KernelTotal& a, const KernelTotal& b) { return a.ns > b.ns; });
  return totals;
}

GpuSummary GpuSummer::finish() {
  for (size_t i = 0; i < busy_.size(); ++i) {
    const BusyTime& busy = busy_[i];
    DeviceSummary& device = summary_.devices[i];
    device.selected = busy.first_start.has_value();
    device.span = selection_.overlap(busy.first_start.value_or(0), busy.all.end());
    device.busy = busy.all.ns();
    device.collective = busy.all.ns() - busy.useful.ns();
    device.communication = busy.collectives.ns();
    device.overlapped = busy.collectives.ns() + busy.compute.ns() - busy.kernels.ns();
  }
  sort_rows(summary_.kernels, [](const Kernel& a, const Kernel& b) {
    if (a.duration.total() != b.duration.total()) return a.duration.total() > b.duration.total();
    return a.device != b.device ? a.device < b.device : a.name < b.name;
  });
  summary_.kernel_totals = merge_devices(summary_.kernels);

  // Copies that took equally long are listed in the order of the trace's devices, and then by kind.
  std::vector<Copies>& copies = summary_.copies;
  const auto& keys = copy_row_plus_one_.entries();  // These are in the order of the rows.
  reorder(copies, sorted_indexes(copies.size(), [&](size_t a, size_t b) {
            const uint64_t a_ns = copies[a].duration.total(), b_ns = copies[b].duration.total();
            return a_ns != b_ns ? a_ns > b_ns : keys[a].first < keys[b].first;
          }));
  return std::move(summary_);
}

}  // namespace

Distribution GpuSummary::merged(const KernelTotal& kernel, Distribution Kernel::*values) const {
  Distribution all;
  for (const size_t row : kernel.rows) all.merge(kernels[row].*values);
  return all;
}

GpuSummary summarise_gpus(const timeline::Trace& trace, const Selection& selection,
                          const CollectiveKernels& collectives) {
  Progress::begin("summing kernels");
  GpuSummer summer(trace, selection, collectives);
  SliceGroups(trace).for_each([&](const GpuSlice& slice) { summer.add(slice); });
  return summer.finish();
}

}  // namespace weave::analysis
