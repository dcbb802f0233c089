// Makes the chart's lanes for GPUs: their idle time by cause, and their work.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "export/chart_maker.h"
#include "report/idle_phrases.h"
#include "report/numbers.h"

namespace weave::exporters {
namespace {

using timeline::GpuSlice;

constexpr size_t kMaxQueueLanes = 12;  // Any further queues of a GPU share one lane.
constexpr size_t kMaxQueueRows = 8;    // A graph's nodes run side by side in one queue.
constexpr size_t kMaxDeviceNameWidth = 60;

}  // namespace

class GpuGroups {
 public:
  GpuGroups(ChartMaker& maker, Detail& detail)
      : maker_(maker),
        trace_(maker.trace_),
        detail_(detail),
        busy_until_(trace_.devices.size()),
        mean_work_(detail.bins()),
        mean_idle_(detail.bins()) {
    for (const std::string& name : top_kernels(maker.report_))
      top_kernels_.push_back(trace_.names.find(name));
    for (const ShownGpu& gpu : maker.gpus_.gpus) {
      const LaneBuilder idle({.name = "idle", .kind = LaneKind::kIdle}, 1, detail);
      shown_.emplace(gpu.device, Lanes{.idle = SliceJoiner(idle)});
    }
  }

  std::vector<Group> make() {
    for (const GpuSlice& slice : trace_.gpu_slices) {
      if (maker_.analyses_.selection.has_owner(slice)) add_work(slice);
    }
    add_edges(analysis::IdlePart::kLead);
    maker_.analyses_.gaps.for_each([&](const analysis::IdleGap& gap) { add_gap(gap); });
    add_edges(analysis::IdlePart::kTail);

    std::vector<Group> groups;
    if (maker_.gpus_.is_sample()) groups.push_back(mean_group());
    for (const ShownGpu& gpu : maker_.gpus_.gpus) groups.push_back(group_of(gpu));
    return groups;
  }

 private:
  // A queue is known by its process and its number.
  using QueueKey = std::pair<timeline::TaskId, uint32_t>;
  static constexpr QueueKey kAllOtherQueues = {UINT32_MAX, UINT32_MAX};

  struct Lanes {
    SliceJoiner idle;
    std::map<QueueKey, LaneBuilder> queues = {};
  };

  double weight_in_mean() const { return 1.0 / static_cast<double>(maker_.gpus_.all); }

  CategoryId category_of_work(const GpuSlice& slice) const {
    if (slice.kind != timeline::OperationKind::kKernel) return category::kCopies;
    if (maker_.analyses_.collective_kernels.has(slice)) return category::kCollectives;
    const auto top = std::ranges::find(top_kernels_, trace_.name_of(slice));
    if (top == top_kernels_.end()) return category::kOtherKernels;
    return category::kFirstTopKernel + static_cast<CategoryId>(top - top_kernels_.begin());
  }

  LaneBuilder& shared_lane(Lanes& lanes, const char* name) {
    return lanes.queues
        .try_emplace(kAllOtherQueues, Lane{.name = name, .kind = LaneKind::kWork}, kMaxQueueRows,
                     detail_)
        .first->second;
  }

  LaneBuilder& lane_of_queue(Lanes& lanes, const GpuSlice& slice) {
    const QueueKey key = {slice.pid, slice.queue};
    if (const auto found = lanes.queues.find(key); found != lanes.queues.end())
      return found->second;
    if (lanes.queues.size() >= kMaxQueueLanes) return shared_lane(lanes, "other queues");
    const Lane lane = {.name = maker_.names_.queue(slice),
                       .kind = LaneKind::kWork,
                       .owner = maker_.label_of_queue(slice)};
    return lanes.queues.try_emplace(key, lane, kMaxQueueRows, detail_).first->second;
  }

  // Where one lane stands for all the queues, an instant belongs to the work that began first. So
  // the lane is as full as the GPU is busy.
  void add_work(const GpuSlice& work) {
    const uint32_t device = trace_.device_of(work);
    const uint64_t alone_from = std::max(work.start, busy_until_[device]);
    busy_until_[device] = std::max(busy_until_[device], work.end);
    const CategoryId category = category_of_work(work);
    if (maker_.gpus_.is_sample() && alone_from < work.end)
      mean_work_.add({alone_from, work.end}, category, weight_in_mean());

    const auto lanes = shown_.find(device);
    if (lanes == shown_.end()) return;
    Slice slice = {.start = work.start,
                   .end = work.end,
                   .label = maker_.label_of_name(trace_.name_of(work)),
                   .category = category,
                   .bytes = work.bytes};
    if (maker_.style_ == ChartStyle::kPicture) {
      slice.start = alone_from;
      if (slice.start < slice.end) shared_lane(lanes->second, "work").add(slice);
      return;
    }
    if (const timeline::ThreadSlice* launch = trace_.launch_of(work)) {
      slice.stack = maker_.analyses_.gaps.stack_of(launch);
      slice.detail = maker_.label_of_name(launch->name);
      slice.link = maker_.label_of_thread(launch->pid, launch->tid);
      slice.launch_time = launch->start;
    }
    lane_of_queue(lanes->second, work).add(slice);
  }

  void add_gap(const analysis::IdleGap& gap) {
    const auto lanes = shown_.find(gap.device);
    for (const analysis::IdleSlice& idle : gap.slices) {
      if (maker_.gpus_.is_sample())
        mean_idle_.add({idle.start, idle.end}, category_of(idle.cause), weight_in_mean());
      if (lanes != shown_.end())
        lanes->second.idle.add(maker_.slice_of(idle), maker_.analyses_.where_id(idle));
    }
  }

  void add_edges(analysis::IdlePart part) {
    if (shown_.empty()) return;
    maker_.analyses_.gaps.for_each_edge([&](const analysis::IdleGap& gap) {
      if (gap.part == part) add_gap(gap);
    });
  }

  Group mean_group() const {
    const auto lane_of = [](const char* name, LaneKind kind, const ShareGrid& shares) {
      return Lane{.name = name, .kind = kind, .rows = {{.slices = {}, .bins = shares.bins()}}};
    };
    return {.title = fmt::format("mean of {} GPUs", report::format_count(maker_.gpus_.all)),
            .kind = GroupKind::kGpu,
            .lanes = {lane_of("idle", LaneKind::kIdle, mean_idle_),
                      lane_of("work", LaneKind::kWork, mean_work_)}};
  }

  Group group_of(const ShownGpu& gpu) {
    std::string note = "idle " + report::percent(gpu.idle_ns, gpu.span_ns);
    if (gpu.is_straggler) note = "the straggler, " + note;
    const std::string& model = trace_.devices[gpu.device].name;
    if (!model.empty() && maker_.style_ == ChartStyle::kPage)
      note += ", " + elide(printable(model), kMaxDeviceNameWidth);
    Group group = {.title = maker_.names_.gpu(gpu.device),
                   .kind = GroupKind::kGpu,
                   .note = note,
                   .device = gpu.device};
    Lanes& lanes = shown_.at(gpu.device);
    lanes.idle.finish(group);
    for (auto& [key, queue] : lanes.queues) queue.finish(group);
    return group;
  }

  ChartMaker& maker_;
  const timeline::Trace& trace_;
  Detail& detail_;
  std::vector<uint32_t> top_kernels_;  // Ids in Trace::names.
  std::map<uint32_t, Lanes> shown_;    // The key, and the next list's index, is a device.
  std::vector<uint64_t> busy_until_;
  ShareGrid mean_work_, mean_idle_;
};

std::vector<Group> ChartMaker::gpu_groups(Detail& detail) {
  return GpuGroups(*this, detail).make();
}

}  // namespace weave::exporters
