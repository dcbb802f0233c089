#include "analysis/usage.h"

#include "analysis/steps.h"

namespace weave::analysis {
namespace {

// With fewer readings than this to a span, its figure is mostly its neighbours'.
constexpr uint64_t kReadingsPerSpan = 2;

// How much of one series had built up by any time. It takes each step as even.
class Integral {
 public:
  Integral(const timeline::Trace& trace, uint32_t id) {
    Distribution lengths;
    long double sum = 0;
    uint64_t covered = 0;
    for_each_step(trace, id, [&](const Step& step) {
      const uint64_t length = step.end - step.start;
      if (length == 0) return;
      if (!step.held) lengths.add(length);
      const long double amount = trace.series[id].gauge ? step.amount * length / 1e9 : step.amount;
      knots_.push_back(
          {step.start, step.end, covered, static_cast<double>(sum), static_cast<double>(amount)});
      sum += amount;
      covered += length;
    });
    if (lengths.count() > 0) interval = lengths.percentile(50);
  }

  // The amount, and how many ns of the time had readings.
  std::pair<double, uint64_t> within(uint64_t start, uint64_t end) {
    const auto from = up_to(start);
    const auto to = up_to(end);
    return {to.first - from.first, to.second - from.second};
  }

  uint64_t interval = 0;

 private:
  struct Knot {
    uint64_t start, end, covered_before;
    double before, amount;
  };

  std::pair<double, uint64_t> up_to(uint64_t time) {
    hint_ = partition_near(std::span<const Knot>(knots_), hint_,
                           [&](const Knot& knot) { return knot.start <= time; });
    if (hint_ == 0) return {0, 0};
    const Knot& knot = knots_[hint_ - 1];
    const uint64_t part = std::min(time, knot.end) - knot.start;
    return {knot.before + knot.amount * static_cast<double>(part) /
                              static_cast<double>(knot.end - knot.start),
            knot.covered_before + part};
  }

  std::vector<Knot> knots_;
  size_t hint_ = 0;
};

// What a series adds to, if it measures energy or traffic.
std::optional<Usage> usage_of(const timeline::Series& series) {
  if (series.pmu == "weave_uncore" && !series.gauge &&
      (series.unit == "J" || series.unit == "bytes"))
    return Usage{series.name, series.unit};
  if (series.pmu == "weave_hsmp" && series.name == "socket_power")
    return Usage{"socket_energy", "J"};
  if (!series.instance.starts_with("gpu") || series.instance.find(',') != std::string::npos)
    return std::nullopt;
  if (series.name == "power" && series.unit == "W") return Usage{"gpu_energy", "J"};
  if (series.unit == "bytes" && !series.gauge) return Usage{"gpu_" + series.name, "bytes"};
  return std::nullopt;
}

struct Sum {
  double amount = 0;
  uint64_t covered = 0, whole = 0;
};

void add_to(std::vector<Usage>& all, const Usage& kind, const Sum& sum,
            const Distribution& durations, uint64_t interval) {
  if (sum.covered == 0) return;
  auto usage = std::ranges::find(all, kind.name, &Usage::name);
  if (usage == all.end()) usage = all.insert(usage, kind);
  usage->total += sum.amount;
  usage->per_second += sum.amount / static_cast<double>(sum.covered) * 1e9;
  usage->interval = std::max(usage->interval, interval);
  usage->too_coarse = usage->too_coarse || durations.mean() < kReadingsPerSpan * interval;
  usage->partial = usage->partial || sum.covered < sum.whole;
}

}  // namespace

void add_usage(const timeline::Trace& trace, const Selection& selection, Report& report) {
  std::vector<sources::Total> totals;
  for (const Counter& counter : report.counters) {
    const timeline::Series& s = counter.series;
    if (counter.mean)
      totals.push_back({s.pmu, s.name, report.one_host ? s.instance : s.host + " " + s.instance,
                        s.unit, s.gauge, static_cast<double>(counter.total.value_or(0)),
                        *counter.mean, static_cast<double>(counter.covered) / 1e9});
  }
  report.metrics = sources::derive_metrics(totals, {"l3", "memory", "xgmi", "pcie", "power"});

  for (uint32_t id = 0; id < trace.series.size(); ++id) {
    const timeline::Series& series = trace.series[id];
    const std::optional<Usage> kind = usage_of(series);
    if (!kind) continue;
    Integral integral(trace, id);
    const auto add = [&](Sum& sum, uint64_t start, uint64_t end) {
      const auto [amount, covered] = integral.within(start, end);
      sum = {sum.amount + amount, sum.covered + covered, sum.whole + end - start};
    };
    const auto is_its_device = [&](const timeline::TraceDevice& device) {
      return device.host == series.host && (!kind->name.starts_with("gpu_") ||
                                            series.instance == fmt::format("gpu{}", device.id));
    };
    std::vector<bool> devices;
    std::ranges::transform(trace.devices, std::back_inserter(devices), is_its_device);
    FlatMap<Sum> by_kernel, by_range;
    for (const timeline::Work& work : trace.works) {
      if (work.kind == timeline::OperationKind::kKernel && devices[trace.device_of(work)] &&
          selection.has(work))
        add(by_kernel[{trace.devices[trace.device_of(work)].id, trace.name_of(work)}], work.start,
            work.end);
    }
    for (const timeline::Span& range : trace.ranges) {
      const auto is_here = [&](const timeline::Input& input) {
        return input.host == series.host && input.pids.contains(range.pid);
      };
      if (selection.has(range) && std::ranges::any_of(trace.inputs, is_here))
        add(by_range[{0, range.name}], range.start, range.end);
    }
    for (Kernel& kernel : report.gpu.kernels) {
      if (kernel.host == series.host)
        add_to(kernel.usage, *kind, by_kernel[{kernel.device, trace.names.find(kernel.name)}],
               kernel.duration, integral.interval);
    }
    for (Spans& range : report.ranges)
      add_to(range.usage, *kind, by_range[{0, trace.names.find(range.name)}], range.duration,
             integral.interval);
  }
}

}  // namespace weave::analysis
