#include "base/progress.h"
#include "export/findings.h"
#include "export/panels.h"
#include "symbols/demangle.h"

namespace weave::output {
namespace {

using timeline::Interval;
using timeline::Span;

// Device work is blue, so that the warm colours of idle time stand out.
constexpr uint32_t kKernelColours[] = {0x1f4e8c, 0x4a90d9, 0x14305a, 0x8fbcea, 0x2f6f8f};
constexpr uint32_t kOtherKernels = 0x5c6f91, kCopies = 0x2a9d8f, kCalls = 0x9467bd;
constexpr uint32_t kRangeColours[] = {0x6c757d, 0x8d99ae, 0x4f5d75, 0xa5a58d};
constexpr size_t kMostLanes = 4, kLongestLabel = 160;

class LaneMaker {
 public:
  LaneMaker(std::string name, Interval extent, size_t bins, size_t most_bars)
      : name_(std::move(name)), extent_(extent), bins_(bins), most_bars_(most_bars) {}

  // `kind` labels the bins that hold this colour.
  void add(uint64_t start, uint64_t end, uint32_t label, uint32_t colour, uint32_t kind) {
    if (end < extent_.start || start > extent_.end) return;
    const double from = seconds(std::max(start, extent_.start)),
                 to = seconds(std::min(end, extent_.end));
    if (bars_.size() <= most_bars_) bars_.push_back({from, to, label, colour});
    std::vector<double>& shares = kinds_[{colour, kind}];
    shares.resize(bins_);
    const double width = bin_width();
    for (auto bin = static_cast<size_t>(from / width);
         bin < bins_ && static_cast<double>(bin) * width < to; ++bin)
      shares[bin] += (std::min(to, static_cast<double>(bin + 1) * width) -
                      std::max(from, static_cast<double>(bin) * width)) /
                     width;
  }

  void finish(std::vector<Lane>& lanes) {
    if (bars_.empty()) return;
    const bool binned = bars_.size() > most_bars_;
    if (binned) bars_.clear();
    for (size_t bin = 0; binned && bin < bins_; ++bin) {
      double total = 0, height = 0;
      for (const auto& [kind, shares] : kinds_.entries()) total += shares[bin];
      for (const auto& [kind, shares] : kinds_.entries()) {
        constexpr double kLeast = 0.02;  // So that a brief thing is still seen.
        if (shares[bin] <= 0) continue;
        const double bottom = height;
        height = std::min(1.0, height + std::max(shares[bin] / std::max(total, 1.0), kLeast));
        bars_.push_back({static_cast<double>(bin) * bin_width(),
                         static_cast<double>(bin + 1) * bin_width(),
                         static_cast<uint32_t>(kind.second), static_cast<uint32_t>(kind.first),
                         static_cast<float>(bottom), static_cast<float>(height)});
      }
    }
    lanes.push_back({name_, std::move(bars_), binned});
  }

 private:
  double seconds(uint64_t time) const { return static_cast<double>(time - extent_.start) / 1e9; }
  double bin_width() const {
    return std::max(seconds(extent_.end), 1e-9) / static_cast<double>(bins_);
  }

  std::string name_;
  Interval extent_;
  size_t bins_, most_bars_;
  std::vector<Bar> bars_;
  FlatMap<std::vector<double>> kinds_;
};

class Maker {
 public:
  Maker(analysis::Analyses& from, const analysis::Report& report, ChartSize size, Chart& chart)
      : from_(from),
        trace_(from.trace),
        report_(report),
        size_(size),
        chart_(chart),
        lanes_(2 * trace_.devices.size() + 2 * kMostLanes) {}

  void add_ranges() {
    std::vector<LaneMaker> lanes;
    std::vector<std::pair<uint32_t, uint64_t>> until;  // Each lane's thread, and its last end.
    const uint32_t kind = label("ranges");
    for (const Span& range : trace_.ranges) {
      if (!from_.selection.has_process(range.pid)) continue;
      auto free = std::ranges::find_if(until, [&](const auto& lane) {
        return lane.first == range.tid && lane.second <= range.start;
      });
      if (free == until.end() && until.size() == kMostLanes) continue;
      if (free == until.end()) {
        lanes.push_back(lane(thread_name(range.tid)));
        free = until.emplace(free);
      }
      *free = {range.tid, range.end};
      lanes[static_cast<size_t>(free - until.begin())].add(
          range.start, range.end, name(range.name),
          kRangeColours[range.name % std::size(kRangeColours)], kind);
    }
    add_panel({"Ranges"}, lanes);
  }

  void add_devices() {
    Panel panel = {"GPU work, and why it was idle"};
    std::map<uint32_t, uint32_t> colours;
    for (const analysis::Kernel& kernel : report_.gpu.kernels) {
      if (colours.size() < std::size(kKernelColours) &&
          colours.emplace(trace_.names.find(kernel.name), kKernelColours[colours.size()]).second)
        panel.legend.emplace_back(symbols::shorten(kernel.name, 28),
                                  kKernelColours[colours.size() - 1]);
    }
    if (report_.gpu.kernels.size() > colours.size() * report_.gpu.devices.size())
      panel.legend.emplace_back("other kernels", kOtherKernels);
    if (!report_.gpu.copies.empty()) panel.legend.emplace_back("copies", kCopies);

    std::vector<LaneMaker> lanes;
    for (const timeline::TraceDevice& device : trace_.devices) {
      lanes.push_back(lane(device_name(device, report_.one_host)));
      lanes.push_back(lane("idle"));
    }
    const uint32_t others = label("other kernels"), copies = label("copies");
    for (const timeline::Work& work : trace_.works) {
      if (!from_.selection.has_owner(work)) continue;
      const uint32_t own = name(trace_.name_of(work));
      const auto top = colours.find(trace_.name_of(work));
      const auto [colour, kind] = work.kind != timeline::OperationKind::kKernel
                                      ? std::pair(kCopies, copies)
                                  : top != colours.end() ? std::pair(top->second, own)
                                                         : std::pair(kOtherKernels, others);
      lanes[2 * trace_.device_of(work)].add(work.start, work.end, own, colour, kind);
    }
    add_idle(panel, lanes);
    add_panel(std::move(panel), lanes);
  }

  void add_calls() {
    std::multimap<size_t, std::span<const Span>, std::greater<>> threads;
    for (std::span<const Span> rest = trace_.calls; !rest.empty();) {
      const size_t count = timeline::part_with(rest, rest[0].tid, &Span::tid).size();
      if (from_.selection.has_process(rest[0].pid)) threads.emplace(count, rest.first(count));
      rest = rest.subspan(count);
    }
    std::vector<LaneMaker> lanes;
    const uint32_t kind = label("API calls");
    for (auto thread = threads.begin(); thread != threads.end() && lanes.size() < kMostLanes;
         ++thread) {
      LaneMaker& own = lanes.emplace_back(lane(thread_name(thread->second[0].tid)));
      for (const Span& call : thread->second)
        own.add(call.start, call.end, name(call.name), kCalls, kind);
    }
    add_panel({"GPU runtime calls"}, lanes);
  }

 private:
  void add_idle(Panel& panel, std::vector<LaneMaker>& lanes) {
    std::array<uint64_t, std::size(kCauseColours)> totals{};
    std::vector<uint32_t> kinds;
    for (const analysis::CauseName& cause : analysis::kCauses) kinds.push_back(label(cause.key));
    FlatMap<uint32_t> labels;
    uint64_t all = 0;
    from_.gaps.for_each([&](const analysis::IdleGap& gap) {
      // Samples cut a run into many pieces that look alike.
      std::optional<std::pair<analysis::Piece, uint32_t>> open;
      const auto flush = [&] {
        const auto cause = static_cast<size_t>(open->first.cause);
        lanes[2 * gap.device + 1].add(open->first.start, open->first.end, open->second,
                                      kCauseColours[cause], kinds[cause]);
      };
      for (const analysis::Piece& piece : gap.pieces) {
        const uint32_t frame = from_.code.where(piece.stack);
        uint32_t& own = labels[{frame, static_cast<uint64_t>(piece.cause)}];
        if (own == 0)
          own = label(frame != 0 ? fmt::format("{}: {}", trace_.stacks.frames()[frame].label(),
                                               key_of(piece.cause))
                                 : key_of(piece.cause));
        totals[static_cast<size_t>(piece.cause)] += piece.end - piece.start;
        all += piece.end - piece.start;
        if (open && (open->second != own || open->first.end != piece.start)) {
          flush();
          open.reset();
        }
        if (!open) open = {piece, own};
        open->first.end = piece.end;
      }
      flush();
    });
    for (size_t cause = 0; cause < totals.size(); ++cause) {
      if (500 * totals[cause] > all)
        panel.legend.emplace_back(analysis::kCauses[cause].key, kCauseColours[cause]);
    }
  }

  LaneMaker lane(std::string name) const {
    return {std::move(name), from_.selection.extent(), size_.bins, size_.bars / lanes_};
  }

  std::string thread_name(uint32_t tid) const {
    return fmt::format("thread {}", timeline::shown_id(tid));
  }

  uint32_t label(std::string_view text) {
    chart_.labels.push_back(symbols::shorten(text, kLongestLabel));
    return static_cast<uint32_t>(chart_.labels.size() - 1);
  }

  uint32_t name(uint32_t id) {
    constexpr size_t kMostLabels = 20'000;
    uint32_t& known =
        names_[{chart_.labels.size() < kMostLabels || names_[{id, 0}] != 0 ? id : UINT32_MAX, 0}];
    if (known == 0)
      known =
          label(chart_.labels.size() < kMostLabels ? trace_.names.text(id) : "(too many names)");
    return known;
  }

  void add_panel(Panel panel, std::vector<LaneMaker>& lanes) {
    for (LaneMaker& maker : lanes) maker.finish(panel.lanes);
    if (!panel.lanes.empty()) chart_.panels.push_back(std::move(panel));
  }

  analysis::Analyses& from_;
  const timeline::Trace& trace_;
  const analysis::Report& report_;
  ChartSize size_;
  Chart& chart_;
  size_t lanes_;
  FlatMap<uint32_t> names_;
};

}  // namespace

void add_lane_panels(analysis::Analyses& from, const analysis::Report& report, ChartSize size,
                     Chart& chart) {
  Maker maker(from, report, size, chart);
  maker.add_ranges();
  maker.add_devices();
  if (size.with_calls) maker.add_calls();
}

Chart make_chart(analysis::Analyses& from, const analysis::Report& report, ChartSize size) {
  Progress::begin("drawing");
  const Interval extent = from.selection.extent();
  Chart chart = {
      std::max(static_cast<double>(extent.end - extent.start) / 1e9, 1e-9), size.bins, {""}};
  add_lane_panels(from, report, size, chart);
  add_line_panels(from, report, chart);
  return chart;
}

}  // namespace weave::output
