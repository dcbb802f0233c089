#include "top/figures.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "analysis/host.h"
#include "analysis/idle.h"
#include "analysis/sort_rows.h"
#include "symbols/cache.h"
#include "timeline/trace_builder.h"

namespace weave::top {
namespace {

using Counters = std::vector<analysis::CounterSummary>;

// Where several processes share a GPU, the one with the longest steps sets its pace.
std::optional<StepTime> step_of(const timeline::Trace& trace, uint32_t device,
                                const std::map<uint32_t, StepTime>& steps) {
  std::optional<StepTime> longest;
  for (size_t slot = 0; slot < trace.slot_pids.size(); ++slot) {
    const auto step = steps.find(trace.local_id(trace.slot_pids[slot]));
    if (trace.slot_devices[slot] != device || step == steps.end()) continue;
    if (!longest || step->second.ns > longest->ns) longest = step->second;
  }
  return longest;
}

// A report counts a kernel whole where it starts. Here that could give a share of over 100 %.
std::vector<KernelFigures> kernels_of(const timeline::Trace& trace, uint32_t device,
                                      timeline::Interval time) {
  std::map<uint32_t, KernelFigures> by_name;
  for (const timeline::GpuSlice& slice : trace.gpu_slices) {
    if (slice.kind != timeline::OperationKind::kKernel || trace.device_of(slice) != device ||
        slice.end < time.start || slice.start >= time.end)
      continue;
    KernelFigures& kernel = by_name[trace.name_of(slice)];
    if (slice.start >= time.start) ++kernel.count;
    kernel.ns += std::min(slice.end, time.end) - std::max(slice.start, time.start);
  }
  std::vector<KernelFigures> kernels;
  kernels.reserve(by_name.size());
  for (const auto& [name, kernel] : by_name)
    kernels.push_back({trace.names.text(name), kernel.count, kernel.ns});
  analysis::sort_rows(kernels,
                      [](const KernelFigures& a, const KernelFigures& b) { return a.ns > b.ns; });
  return kernels;
}

// The mean of a gauge of power is in watts, and so is the rate of a counter of energy.
std::optional<double> gpu_watts(const Counters& counters, uint32_t gpu) {
  const std::string instance = fmt::format("gpu{}", gpu);
  for (const std::string_view name : {"power", "energy"}) {
    for (const analysis::CounterSummary& counter : counters) {
      const timeline::Series& series = counter.series;
      if (series.name == name && series.instance == instance && !series.pmu.empty() && counter.mean)
        return counter.mean;
    }
  }
  return std::nullopt;
}

// An EPYC has both of these for each socket, so only one is summed.
std::optional<double> cpu_watts(const Counters& counters) {
  for (const std::string_view name : {"package_energy", "socket_power"}) {
    std::optional<double> sum;
    for (const analysis::CounterSummary& counter : counters) {
      if (counter.series.name == name && !counter.series.pmu.empty() && counter.mean)
        sum = sum.value_or(0) + *counter.mean;
    }
    if (sum) return sum;
  }
  return std::nullopt;
}

// A source of traffic, with the names of its counters of bytes.
struct TrafficSource {
  std::string_view pmu, in, out;
};

std::vector<Traffic> traffic_of(const Counters& counters,
                                std::initializer_list<TrafficSource> sources) {
  std::vector<Traffic> devices;
  for (const TrafficSource& source : sources) {
    for (const analysis::HostRow& row : analysis::host_rows(counters, source.pmu)) {
      const std::optional<double> in = row.mean(source.in), out = row.mean(source.out);
      if (in && out) devices.push_back({row.series->instance, *in, *out});
    }
  }
  analysis::sort_rows(devices, [](const Traffic& a, const Traffic& b) {
    return a.in_per_second + a.out_per_second > b.in_per_second + b.out_per_second;
  });
  return devices;
}

}  // namespace

FigureReader::FigureReader(analysis::Libraries libraries, std::vector<uint32_t> gpus)
    : options_{.libraries = std::move(libraries)},
      wanted_gpus_(std::move(gpus)),
      symbols_(std::make_unique<symbols::Cache>()) {}

FigureReader::~FigureReader() = default;

// The report's own filter would refuse a GPU that has had no work yet.
bool FigureReader::is_wanted(uint32_t gpu) const {
  return wanted_gpus_.empty() || std::ranges::count(wanted_gpus_, gpu) != 0;
}

Figures FigureReader::read(const std::string& path, const std::map<uint32_t, StepTime>& steps) {
  const timeline::Trace trace(
      [&](timeline::TraceBuilder& builder) {
        builder.add_recording(path, "", nullptr, symbols_.get());
      },
      timeline::TraceClock::kOfFirstInput);
  Figures figures = {.time = trace.covered_time(),
                     .simulated = trace.simulated,
                     .losses = trace.losses,
                     .absent = trace.absent,
                     .warnings = trace.warnings};

  analysis::Analyses analyses(trace, options_);
  const Counters counters = summarise_counters(trace, analyses.selection, figures.warnings);
  figures.cpu_watts = cpu_watts(counters);
  figures.network = traffic_of(counters, {{analysis::kNetwork, "rx_bytes", "tx_bytes"},
                                          {"weave_rdma", "port_rcv_data", "port_xmit_data"}});
  figures.disks = traffic_of(counters, {{analysis::kDisk, "read_bytes", "write_bytes"}});

  const analysis::GpuSummary summary =
      summarise_gpus(trace, analyses.selection, analyses.collective_kernels);
  for (uint32_t index = 0; index < summary.devices.size(); ++index) {
    const analysis::DeviceSummary& device = summary.devices[index];
    if (!device.selected || !is_wanted(device.id)) continue;
    GpuFigures& gpu = figures.gpus.emplace_back(GpuFigures{trace.devices[index]});
    gpu.dispatches = device.dispatches;
    // A selection includes the instant at its end.
    gpu.busy_ns = std::min(device.busy, figures.ns());
    gpu.step = step_of(trace, index, steps);
    gpu.watts = gpu_watts(counters, device.id);
    gpu.idle =
        make_idle_table(trace, analyses.idle(), analyses.code,
                        [&](const analysis::IdleTotal& total) { return total.device == index; });
    gpu.kernels = kernels_of(trace, index, figures.time);
  }
  analysis::sort_rows(figures.gpus,
                      [](const GpuFigures& a, const GpuFigures& b) { return a.id < b.id; });
  if (trace.devices.empty()) figures.without_gpu = analyses.without_gpu();
  return figures;
}

}  // namespace weave::top
