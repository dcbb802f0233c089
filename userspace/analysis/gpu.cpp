#include "analysis/gpu.h"

#include "base/progress.h"

namespace weave::analysis {

using timeline::OperationKind;
using timeline::Work;

bool is_collective(std::string_view kernel) {
  kernel = kernel.substr(0, kernel.find_first_of("<("));
  return std::ranges::any_of(std::initializer_list<std::string_view>{"nccl", "rccl", "msccl"},
                             [&](std::string_view library) {
                               const size_t at = kernel.find(library);
                               return at == 0 ||
                                      (at != std::string_view::npos &&
                                       isalnum(static_cast<unsigned char>(kernel[at - 1])) == 0);
                             });
}

GpuSummary summarise_gpus(const timeline::Trace& trace, const Selection& selection,
                          Report& report) {
  Progress::begin("summing kernels");
  GpuSummary summary;
  for (const timeline::TraceDevice& device : trace.devices) summary.devices.push_back({device});
  struct Times {
    std::optional<uint64_t> first;
    Coverage all, useful;
  };
  struct Tally {
    Kernel kernel;
    bool collective = false;
  };
  std::vector<Times> times(trace.devices.size());
  FlatMap<Tally> kernels;
  std::map<std::pair<uint32_t, OperationKind>, Copies> copies;

  for (const Work& work : trace.works) {
    if (!selection.has_owner(work)) continue;
    const uint32_t index = trace.device_of(work);
    Device& device = summary.devices[index];
    Times& own = times[index];
    if (!own.first) own.first = work.start;
    own.all.add(work.start, work.end, selection);
    const bool counted = selection.has(work);
    if (work.kind != OperationKind::kKernel) {
      own.useful.add(work.start, work.end, selection);
      if (!counted) continue;
      Copies& kind =
          copies.try_emplace({index, work.kind}, Copies{work.kind, device.id, device.host})
              .first->second;
      kind.bytes += work.bytes;
      kind.duration.add(work.end - work.start);
      continue;
    }

    auto& [kernel, collective] = kernels[{index, trace.name_of(work)}];
    if (kernel.name.empty()) {
      kernel = {trace.names.text(trace.name_of(work)), device.id, device.host};
      collective = is_collective(kernel.name);
    }
    if (!collective) own.useful.add(work.start, work.end, selection);
    if (!counted) continue;
    ++device.dispatches;
    kernel.duration.add(work.end - work.start);
    if (const timeline::Span* launch = trace.launch_of(work); launch == nullptr) {
      ++summary.uncorrelated;
    } else if (work.start < launch->start) {
      ++summary.before_launch;
    } else {
      kernel.launch_latency.add(work.start - launch->start);
    }
  }

  for (size_t i = 0; i < times.size(); ++i) {
    Device& device = summary.devices[i];
    device.selected = times[i].first.has_value();
    device.span = selection.overlap(times[i].first.value_or(0), times[i].all.until());
    device.busy = times[i].all.covered;
    device.collective = device.busy - times[i].useful.covered;
  }
  for (const auto& [key, tally] : kernels.entries()) {
    if (tally.kernel.duration.count() > 0) summary.kernels.push_back(tally.kernel);
  }
  for (auto& [key, kind] : copies) summary.copies.push_back(std::move(kind));
  std::ranges::sort(summary.kernels, [](const Kernel& a, const Kernel& b) {
    return std::forward_as_tuple(b.duration.total(), a.device, a.name) <
           std::forward_as_tuple(a.duration.total(), b.device, b.name);
  });
  std::ranges::stable_sort(summary.copies, std::greater(),
                           [](const Copies& kind) { return kind.duration.total(); });

  if (summary.uncorrelated > 0)
    report.losses.push_back(
        {"launch calls", "not recorded, so their kernels are uncorrelated", summary.uncorrelated});
  if (summary.before_launch > 0) {
    report.warnings.push_back(fmt::format(
        "{} kernels seem to start before their launch call, so the emitter's clocks disagree. They "
        "are left out of launch latencies.",
        summary.before_launch));
  }
  return summary;
}

}  // namespace weave::analysis
