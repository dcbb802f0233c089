#include "analysis/usage.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/counter_intervals.h"
#include "analysis/gpu.h"
#include "analysis/selection.h"
#include "analysis/thread_slices.h"
#include "base/flat_map.h"
#include "base/partition_near.h"

namespace weave::analysis {
namespace {

using timeline::Series;

constexpr double kNsPerSecond = 1e9;

// If a slice lasts for fewer intervals between readings than this, its figure is mostly that of the
// time around it.
constexpr uint64_t kMinReadingsPerSlice = 2;

// What a series built up during some slices.
struct Sum {
  double amount = 0;
  uint64_t covered_ns = 0;  // The part of their time that has readings.
  uint64_t whole_ns = 0;
};

// Tells how much of a series built up between any two times. A gauge is integrated, so that watts
// give joules. The amount of each interval between readings is taken to be spread evenly over it.
class Integral {
 public:
  Integral(const timeline::Trace& trace, uint32_t series) {
    const bool is_gauge = trace.series[series].gauge;
    Distribution lengths;
    long double amount_before = 0;
    uint64_t covered_before = 0;
    for_each_counter_interval(trace, series, [&](const CounterInterval& interval) {
      const uint64_t length = interval.end - interval.start;
      if (length == 0) return;
      if (!interval.held) lengths.add(length);
      const long double amount =
          is_gauge ? interval.amount * length / kNsPerSecond : interval.amount;
      segments_.push_back({.start = interval.start,
                           .end = interval.end,
                           .amount = static_cast<double>(amount),
                           .before = {static_cast<double>(amount_before), covered_before}});
      amount_before += amount;
      covered_before += length;
    });
    if (lengths.count() > 0) median_interval_ = lengths.percentile(50);
  }

  // Adds what built up from `start` to `end`. It is quickest when the times come in order.
  void add_to(Sum& sum, uint64_t start, uint64_t end) {
    const RunningTotal at_start = total_at(start);
    const RunningTotal at_end = total_at(end);
    sum.amount += at_end.amount - at_start.amount;
    sum.covered_ns += at_end.covered_ns - at_start.covered_ns;
    sum.whole_ns += end - start;
  }

  // The usual time between readings.
  uint64_t median_interval() const { return median_interval_; }

 private:
  struct RunningTotal {
    double amount = 0;
    uint64_t covered_ns = 0;
  };
  struct Segment {
    uint64_t start, end;
    double amount;
    RunningTotal before;
  };

  RunningTotal total_at(uint64_t time) {
    hint_ = partition_near(std::span<const Segment>(segments_), hint_,
                           [&](const Segment& segment) { return segment.start <= time; });
    if (hint_ == 0) return {};
    const Segment& segment = segments_[hint_ - 1];
    const uint64_t elapsed = std::min(time, segment.end) - segment.start;
    const double amount = segment.amount * static_cast<double>(elapsed) /
                          static_cast<double>(segment.end - segment.start);
    return {segment.before.amount + amount, segment.before.covered_ns + elapsed};
  }

  std::vector<Segment> segments_;
  size_t hint_ = 0;  // Where the last search ended.
  uint64_t median_interval_ = 0;
};

// The name and unit of the usage that the series adds to. Series that measure neither energy nor
// traffic have none.
std::optional<Usage> usage_measured_by(const Series& series) {
  const bool counts_bytes = !series.gauge && series.unit == "bytes";
  const bool counts_joules = !series.gauge && series.unit == "J";
  if (series.pmu == "weave_uncore" && (counts_bytes || counts_joules))
    return Usage{series.name, series.unit};
  if (series.pmu == "weave_hsmp" && series.name == "socket_power")
    return Usage{"socket_energy", "J"};

  const bool is_of_one_gpu =
      series.instance.starts_with("gpu") && series.instance.find(',') == std::string::npos;
  if (!is_of_one_gpu) return std::nullopt;
  if (series.name == "power" && series.unit == "W") return Usage{"gpu_energy", "J"};
  if (counts_bytes) return Usage{"gpu_" + series.name, "bytes"};
  return std::nullopt;
}

// Shares one series out among the kernels and ranges that ran on its host.
class SeriesUsage {
 public:
  SeriesUsage(const timeline::Trace& trace, const Selection& selection, uint32_t series,
              const Usage& kind)
      : trace_(trace),
        selection_(selection),
        series_(trace.series[series]),
        kind_(kind),
        integral_(trace, series) {}

  void add_to_kernels(std::vector<Kernel>& kernels) {
    std::vector<char> is_measured(trace_.devices.size());
    for (size_t i = 0; i < is_measured.size(); ++i) is_measured[i] = measures(trace_.devices[i]);

    FlatMap<Sum> sums;  // The keys are a GPU's number and a kernel's name.
    for (const timeline::GpuSlice& slice : trace_.gpu_slices) {
      const uint32_t device = trace_.device_of(slice);
      if (slice.kind != timeline::OperationKind::kKernel || !is_measured[device] ||
          !selection_.has(slice))
        continue;
      Sum& sum = sums[{trace_.devices[device].id, trace_.name_of(slice)}];
      integral_.add_to(sum, slice.start, slice.end);
    }
    for (Kernel& kernel : kernels) {
      if (kernel.host != series_.host) continue;
      add(sums[{kernel.device, trace_.names.find(kernel.name)}], kernel.duration, kernel.usage);
    }
  }

  void add_to_ranges(std::vector<Spans>& ranges) {
    FlatMap<Sum> sums;  // The key is a range's name.
    for (const timeline::ThreadSlice& range : trace_.ranges) {
      if (selection_.has(range) && is_on_same_host(range.pid))
        integral_.add_to(sums[{range.name, 0}], range.start, range.end);
    }
    for (Spans& range : ranges)
      add(sums[{trace_.names.find(range.name), 0}], range.duration, range.usage);
  }

 private:
  // A GPU's series applies to that GPU's kernels alone, and a socket's to all kernels on the host.
  bool measures(const timeline::TraceDevice& device) const {
    if (device.host != series_.host) return false;
    return !kind_.name.starts_with("gpu_") || series_.instance == "gpu" + std::to_string(device.id);
  }

  bool is_on_same_host(timeline::TaskId pid) const {
    const timeline::Input* input = trace_.input_of(pid);
    return input != nullptr && input->host == series_.host;
  }

  // Series of the same kind, such as the energy of each socket, add up in one entry of `usages`.
  void add(const Sum& sum, const Distribution& durations, std::vector<Usage>& usages) const {
    if (sum.covered_ns == 0) return;
    size_t index = 0;
    while (index < usages.size() && usages[index].name != kind_.name) ++index;
    if (index == usages.size()) usages.push_back(kind_);

    Usage& usage = usages[index];
    const uint64_t interval = integral_.median_interval();
    usage.total += sum.amount;
    usage.per_second += sum.amount / static_cast<double>(sum.covered_ns) * kNsPerSecond;
    usage.interval = std::max(usage.interval, interval);
    if (durations.mean() < kMinReadingsPerSlice * interval) usage.too_coarse = true;
    if (sum.covered_ns < sum.whole_ns) usage.partial = true;
  }

  const timeline::Trace& trace_;
  const Selection& selection_;
  const Series& series_;
  const Usage& kind_;
  Integral integral_;
};

}  // namespace

void add_usage(const timeline::Trace& trace, const Selection& selection,
               std::vector<Kernel>& kernels, std::vector<Spans>& ranges) {
  for (uint32_t series = 0; series < trace.series.size(); ++series) {
    const std::optional<Usage> kind = usage_measured_by(trace.series[series]);
    if (!kind) continue;
    SeriesUsage usage(trace, selection, series, *kind);
    usage.add_to_kernels(kernels);
    usage.add_to_ranges(ranges);
  }
}

}  // namespace weave::analysis
