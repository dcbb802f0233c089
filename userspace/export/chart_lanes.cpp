// Makes the chart, and its panels of lanes: ranges, GPU slices with idle time, and API calls.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include "base/flat_map.h"
#include "base/progress.h"
#include "export/chart.h"
#include "report/findings.h"
#include "symbols/distinct_names.h"

namespace weave::exporters {
namespace {

using timeline::Interval;
using timeline::ThreadSlice;

// Kernels are blue, so that the warm colours of idle time stand out.
constexpr Colour kTopKernelColours[] = {0x1f4e8c, 0x4a90d9, 0x14305a, 0x8fbcea, 0x2f6f8f};
constexpr Colour kOtherKernelColour = 0x5c6f91;
constexpr Colour kCopyColour = 0x2a9d8f;
constexpr Colour kCallColour = 0x9467bd;
constexpr Colour kRangeColours[] = {0x6c757d, 0x8d99ae, 0x4f5d75, 0xa5a58d};

constexpr size_t kMaxThreadLanes = 4;  // This many for ranges, and as many again for API calls.
constexpr size_t kMaxLabels = 20'000;
constexpr size_t kMaxLabelWidth = 160;
constexpr size_t kMaxLegendWidth = 56;

// A bar in a bin is at least this tall, so that something brief can still be seen.
constexpr double kMinBinnedHeight = 0.02;

// The length is never quite 0, because other times are divided by it.
double seconds_in(Interval extent) {
  return std::max(static_cast<double>(extent.end - extent.start) / 1e9, 1e-9);
}

// The slices that have one colour, and the label that they share when their lane is binned.
struct Category {
  Colour colour;
  LabelId label;
};

// Collects the slices of one lane. Whether they are too many to draw one by one is known only at
// the end, so it keeps both the bars, up to the limit, and each category's share of each bin.
class LaneBuilder {
 public:
  LaneBuilder(std::string name, Interval extent, const ChartOptions& options)
      : name_(std::move(name)),
        extent_(extent),
        bins_(options.bins),
        bin_width_(seconds_in(extent) / static_cast<double>(bins_)),
        max_bars_(options.bars_per_lane) {}

  // Makes this a binned lane that shows the mean of so many GPUs.
  void show_mean_of(size_t gpus) {
    max_bars_ = 0;
    gpus_ = static_cast<double>(gpus);
  }

  void add(Interval time, LabelId label, Category category) {
    if (time.end < extent_.start || time.start > extent_.end) return;
    const double start = chart_time(std::max(time.start, extent_.start));
    const double end = chart_time(std::min(time.end, extent_.end));
    if (!is_binned())
      bars_.push_back({.start = start, .end = end, .label = label, .colour = category.colour});
    std::vector<double>& shares = shares_[{category.colour, category.label}];
    shares.resize(bins_);
    for (auto bin = static_cast<size_t>(start / bin_width_); bin < bins_ && start_of(bin) < end;
         ++bin)
      shares[bin] +=
          (std::min(end, start_of(bin + 1)) - std::max(start, start_of(bin))) / bin_width_;
  }

  bool empty() const { return bars_.empty(); }

  Lane finish() {
    const bool binned = is_binned();
    if (binned) {
      bars_.clear();
      for (size_t bin = 0; bin < bins_; ++bin) add_bars_of_bin(bin);
    }
    return {.name = std::move(name_), .bars = std::move(bars_), .binned = binned};
  }

 private:
  bool is_binned() const { return bars_.size() > max_bars_; }
  double chart_time(uint64_t time) const { return static_cast<double>(time - extent_.start) / 1e9; }
  double start_of(size_t bin) const { return static_cast<double>(bin) * bin_width_; }

  // Slices that overlap can add up to more than the whole bin. They are then scaled down to fit.
  void add_bars_of_bin(size_t bin) {
    double total = 0;
    for (const auto& [category, shares] : shares_.entries()) total += shares[bin];
    double bottom = 0;
    for (const auto& [category, shares] : shares_.entries()) {
      if (shares[bin] <= 0) continue;
      const auto [colour, label] = category;
      const double height = std::max(shares[bin] / std::max(total, gpus_), kMinBinnedHeight);
      const double top = std::min(1.0, bottom + height);
      bars_.push_back({.start = start_of(bin),
                       .end = start_of(bin + 1),
                       .label = static_cast<LabelId>(label),
                       .colour = static_cast<Colour>(colour),
                       .bottom = static_cast<float>(bottom),
                       .top = static_cast<float>(top)});
      bottom = top;
    }
  }

  std::string name_;
  Interval extent_;
  size_t bins_;
  double bin_width_;
  size_t max_bars_;
  double gpus_ = 1;
  std::vector<Bar> bars_;
  FlatMap<std::vector<double>> shares_;  // The key is a category's colour and label.
};

// Each GPU that is shown has two lanes: one for its kernels and copies, and below that one for idle
// time. If some are not shown, the first two lanes have the mean of them all.
struct GpuLanes {
  enum Kind { kBusy, kIdle };
  static constexpr size_t kNotShown = SIZE_MAX;

  void add(uint32_t device, Kind kind, Interval time, LabelId label, Category category) {
    if (has_mean) lanes[kind].add(time, label, category);
    if (first_lanes[device] != kNotShown)
      lanes[first_lanes[device] + kind].add(time, label, category);
  }

  std::vector<LaneBuilder> lanes;
  std::vector<size_t> first_lanes;  // It is indexed like Trace::devices.
  bool has_mean = false;
};

class LanePanels {
 public:
  LanePanels(analysis::Analyses& analyses, const analysis::Report& report,
             const ChartOptions& options, Chart& chart)
      : analyses_(analyses),
        trace_(analyses.trace),
        selection_(analyses.selection),
        report_(report),
        options_(options),
        chart_(chart),
        name_labels_(trace_.names.size()) {}

  // A range goes in the first lane of its thread that is free when it starts, so a nested range
  // lies below the one around it. Once every lane is taken, a range that fits in none is left out.
  void add_ranges() {
    struct LaneUse {
      uint32_t tid;
      uint64_t busy_until;
    };
    std::array<LaneUse, kMaxThreadLanes> uses{};
    std::vector<LaneBuilder> lanes;
    const LabelId category_label = add_label("ranges");
    for (const ThreadSlice& range : trace_.ranges) {
      if (!selection_.has_process(range.pid)) continue;
      size_t i = 0;
      while (i < lanes.size() && (uses[i].tid != range.tid || uses[i].busy_until > range.start))
        ++i;
      if (i == kMaxThreadLanes) continue;
      if (i == lanes.size()) lanes.push_back(thread_lane(range.tid));
      uses[i] = {.tid = range.tid, .busy_until = range.end};
      const Colour colour = kRangeColours[range.name % std::size(kRangeColours)];
      lanes[i].add({range.start, range.end}, label_of_name(range.name), {colour, category_label});
    }
    add_panel({.title = "Ranges"}, lanes);
  }

  void add_devices(const ShownGpus& shown) {
    Panel panel = {.title = "GPU work, and why it was idle"};
    if (shown.is_sample()) {
      panel.title +=
          fmt::format(": the mean of {} GPUs, then {} from the least busy to the busiest",
                      shown.all, shown.gpus.size());
    }
    GpuLanes gpu_lanes = new_gpu_lanes(shown);
    add_gpu_slices(panel, gpu_lanes);
    add_idle(panel, gpu_lanes);
    add_panel(std::move(panel), gpu_lanes.lanes);
  }

  // The threads that made the most calls get a lane each.
  void add_calls() {
    std::multimap<size_t, std::span<const ThreadSlice>, std::greater<>> busiest_first;
    for (std::span<const ThreadSlice> rest = trace_.calls; !rest.empty();) {
      const size_t count = timeline::equal_range_by(rest, rest[0].tid, &ThreadSlice::tid).size();
      if (selection_.has_process(rest[0].pid)) busiest_first.emplace(count, rest.first(count));
      rest = rest.subspan(count);
    }
    std::vector<LaneBuilder> lanes;
    const Category category = {kCallColour, add_label("API calls")};
    for (const auto& [count, calls] : busiest_first) {
      if (lanes.size() == kMaxThreadLanes) break;
      lanes.push_back(thread_lane(calls[0].tid));
      for (const ThreadSlice& call : calls)
        lanes.back().add({call.start, call.end}, label_of_name(call.name), category);
    }
    add_panel({.title = "GPU runtime calls"}, lanes);
  }

 private:
  GpuLanes new_gpu_lanes(const ShownGpus& shown) const {
    GpuLanes result;
    result.first_lanes.assign(trace_.devices.size(), GpuLanes::kNotShown);
    result.has_mean = shown.is_sample();
    std::vector<LaneBuilder>& lanes = result.lanes;
    if (result.has_mean) {
      for (const char* name : {"all GPUs", "idle"})
        lanes.emplace_back(new_lane(name)).show_mean_of(shown.all);
    }
    for (const ShownGpu& gpu : shown.gpus) {
      result.first_lanes[gpu.device] = lanes.size();
      lanes.push_back(new_lane(report::device_name(trace_.devices[gpu.device], report_.one_host)));
      lanes.push_back(
          new_lane(result.has_mean ? fmt::format("idle {:.0f} %", 100 * gpu.idle_share) : "idle"));
    }
    return result;
  }

  // The largest kernels get a colour each, and an entry in the legend. Returns the ids of their
  // names, in the order of kTopKernelColours.
  std::vector<uint32_t> choose_top_kernels(Panel& panel) const {
    std::vector<uint32_t> names;
    std::vector<std::string> texts;
    for (const analysis::Kernel& kernel : report_.gpu.kernels) {
      if (names.size() == std::size(kTopKernelColours)) break;
      // The report lists a kernel once for each device on which it ran.
      const uint32_t name = trace_.names.find(kernel.name);
      if (std::find(names.begin(), names.end(), name) != names.end()) continue;
      names.push_back(name);
      texts.push_back(kernel.name);
    }
    texts = symbols::shorten_distinctly(texts, kMaxLegendWidth);
    for (size_t i = 0; i < texts.size(); ++i)
      panel.legend.push_back({texts[i], kTopKernelColours[i]});
    return names;
  }

  void add_gpu_slices(Panel& panel, GpuLanes& lanes) {
    const std::vector<uint32_t> top_kernels = choose_top_kernels(panel);
    if (report_.gpu.kernels.size() > top_kernels.size() * report_.gpu.devices.size())
      panel.legend.push_back({"other kernels", kOtherKernelColour});
    if (!report_.gpu.copies.empty()) panel.legend.push_back({"copies", kCopyColour});

    const Category other_kernels = {kOtherKernelColour, add_label("other kernels")};
    const Category copies = {kCopyColour, add_label("copies")};
    for (const timeline::GpuSlice& slice : trace_.gpu_slices) {
      if (!selection_.has_owner(slice)) continue;
      const uint32_t name = trace_.name_of(slice);
      const LabelId label = label_of_name(name);
      const auto top = std::find(top_kernels.begin(), top_kernels.end(), name);
      Category category = other_kernels;
      if (slice.kind != timeline::OperationKind::kKernel) {
        category = copies;
      } else if (top != top_kernels.end()) {
        category = {kTopKernelColours[top - top_kernels.begin()], label};
      }
      lanes.add(trace_.device_of(slice), GpuLanes::kBusy, {slice.start, slice.end}, label,
                category);
    }
  }

  // Returns a label such as "decode_jpeg: host_compute".
  LabelId label_of_idle(const analysis::IdleSlice& slice) {
    LabelId& label = idle_labels_[{analyses_.where_id(slice), static_cast<uint64_t>(slice.cause)}];
    if (label == 0) {
      const std::string where = analyses_.where_name(slice);
      label = add_label((where.empty() ? "" : where + ": ") + key_of(slice.cause));
    }
    return label;
  }

  void add_idle(Panel& panel, GpuLanes& lanes) {
    constexpr size_t kCauseCount = std::size(kCauseColours);
    std::array<Category, kCauseCount> categories{};
    for (size_t cause = 0; cause < kCauseCount; ++cause)
      categories[cause] = {kCauseColours[cause], add_label(analysis::kCauses[cause].key)};

    std::array<uint64_t, kCauseCount> ns_by_cause{};
    uint64_t idle_ns = 0;
    analyses_.gaps.for_each([&](const analysis::IdleGap& gap) {
      // Each CPU sample starts a new slice, so neighbours with the same label are joined.
      for (auto slice = gap.slices.begin(); slice != gap.slices.end();) {
        const LabelId label = label_of_idle(*slice);
        const auto cause = static_cast<size_t>(slice->cause);
        Interval time = {slice->start, slice->end};
        for (++slice; slice != gap.slices.end(); ++slice) {
          if (slice->start != time.end || label_of_idle(*slice) != label) break;
          time.end = slice->end;
        }
        lanes.add(gap.device, GpuLanes::kIdle, time, label, categories[cause]);
        ns_by_cause[cause] += time.end - time.start;
        idle_ns += time.end - time.start;
      }
    });

    // The legend has only the causes of more than 0.2 % of the idle time.
    for (size_t cause = 0; cause < kCauseCount; ++cause) {
      if (500 * ns_by_cause[cause] > idle_ns)
        panel.legend.push_back({analysis::kCauses[cause].key, kCauseColours[cause]});
    }
  }

  LaneBuilder new_lane(std::string name) const {
    return {std::move(name), selection_.extent(), options_};
  }

  LaneBuilder thread_lane(uint32_t tid) const {
    return new_lane(fmt::format("thread {}", trace_.local_id(tid)));
  }

  LabelId add_label(std::string_view text) {
    chart_.labels.emplace_back(text);
    return static_cast<LabelId>(chart_.labels.size() - 1);
  }

  // Once the chart has its fill of labels, every further name shares one.
  LabelId label_of_name(uint32_t name) {
    LabelId& label = name_labels_[name];
    if (label != 0) return label;
    if (chart_.labels.size() < kMaxLabels) return label = add_label(trace_.names.text(name));
    if (overflow_label_ == 0) overflow_label_ = add_label("(too many names)");
    return overflow_label_;
  }

  void add_panel(Panel panel, std::vector<LaneBuilder>& lanes) {
    for (LaneBuilder& lane : lanes) {
      if (!lane.empty()) panel.lanes.push_back(lane.finish());
    }
    if (!panel.lanes.empty()) chart_.panels.push_back(std::move(panel));
  }

  analysis::Analyses& analyses_;
  const timeline::Trace& trace_;
  const analysis::Selection& selection_;
  const analysis::Report& report_;
  const ChartOptions& options_;
  Chart& chart_;

  // Each of these labels is 0 until it is first needed.
  std::vector<LabelId> name_labels_;  // It is indexed like Trace::names.
  FlatMap<LabelId> idle_labels_;      // The key is a frame and a cause.
  LabelId overflow_label_ = 0;
};

}  // namespace

size_t max_lanes(const ShownGpus& shown) {
  return 2 * (shown.gpus.size() + (shown.is_sample() ? 1 : 0)) + 2 * kMaxThreadLanes;
}

Chart make_chart(analysis::Analyses& analyses, const analysis::Report& report,
                 const ShownGpus& shown, const ChartOptions& options) {
  Progress::begin("drawing");
  Chart chart = {
      .seconds = seconds_in(analyses.selection.extent()), .bins = options.bins, .labels = {""}};
  LanePanels lane_panels(analyses, report, options, chart);
  lane_panels.add_ranges();
  lane_panels.add_devices(shown);
  if (options.with_calls) lane_panels.add_calls();
  chart.labels = symbols::shorten_distinctly(chart.labels, kMaxLabelWidth);
  add_line_panels(analyses, report, chart);
  return chart;
}

}  // namespace weave::exporters
