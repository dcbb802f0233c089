#include "export/chart_maker.h"

#include <fmt/core.h>

#include "base/progress.h"
#include "report/numbers.h"

namespace weave::exporters {

ChartMaker::ChartMaker(analysis::Analyses& analyses, const analysis::Report& report,
                       ChartStyle style, std::span<const analysis::PathPiece> path)
    : analyses_(analyses),
      trace_(analyses.trace),
      report_(report),
      style_(style),
      path_(path),
      names_(analyses, report),
      gpus_(choose_gpus(trace_, report)),
      threads_(choose_threads(analyses, names_, gpus_)),
      name_labels_(trace_.names.size()) {
  label("");
}

// Each GPU is followed by the threads that feed it. Only the first one's are open, which are the
// straggler's if there is one.
Chart ChartMaker::make(Detail& detail) {
  Progress::begin("drawing");
  Chart chart = {.extent = detail.extent(), .categories = make_categories(report_)};
  const auto add = [&](Group group) {
    if (!group.lanes.empty()) chart.groups.push_back(std::move(group));
  };
  bool has_host_side = false;
  const auto add_threads = [&](std::optional<uint32_t> device) {
    const bool is_first = !has_host_side;
    for (const ShownThread& thread : threads_.threads) {
      if (thread.device != device || (style_ == ChartStyle::kPicture && has_host_side)) continue;
      Group group = thread_group(thread, detail);
      if (group.lanes.empty()) continue;
      group.is_open = !has_host_side || (is_first && thread.slices > 0);
      has_host_side = true;
      add(std::move(group));
    }
  };

  if (style_ == ChartStyle::kPage) add(job_group(detail));
  for (Group& group : gpu_groups(detail)) {
    const std::optional<uint32_t> device = group.device;
    add(std::move(group));
    if (device) add_threads(device);
  }
  add_threads(std::nullopt);

  add_notes(chart);
  chart.labels.reserve(labels_.size());
  for (LabelId id = 0; id < labels_.size(); ++id) chart.labels.push_back(labels_.text(id));
  return chart;
}

void ChartMaker::add_notes(Chart& chart) const {
  if (gpus_.is_sample()) {
    chart.notes.push_back(fmt::format(
        "Lanes show the mean of all {} GPUs, and {} of them: any straggler's, the least "
        "busy, the median and the busiest.",
        report::format_count(gpus_.all), gpus_.gpus.size()));
  }
  if (style_ == ChartStyle::kPage && threads_.threads.size() < threads_.all) {
    chart.notes.push_back(
        fmt::format("Lanes show {} of the {} threads: the busiest of each GPU's processes, and of "
                    "the others. Export with --pid or --gpu for more.",
                    threads_.threads.size(), report::format_count(threads_.all)));
  }
}

LabelId ChartMaker::label_of_name(uint32_t name) {
  if (name_labels_[name] == 0) name_labels_[name] = label(trace_.names.text(name));
  return name_labels_[name];
}

LabelId ChartMaker::label_of_thread(timeline::TaskId pid, timeline::TaskId tid) {
  LabelId& id = thread_labels_[{tid, 0}];
  if (id == 0) id = label(names_.thread(pid, tid));
  return id;
}

LabelId ChartMaker::label_of_queue(const timeline::GpuSlice& slice) {
  LabelId& id = queue_labels_[{slice.device_slot, slice.queue}];
  if (id == 0) id = label(names_.gpu(trace_.device_of(slice)) + ", " + names_.queue(slice));
  return id;
}

Slice ChartMaker::slice_of(const analysis::IdleSlice& idle) {
  LabelId& place = place_labels_[{analyses_.where_id(idle), 0}];
  if (place == 0) place = label(analyses_.where_name(idle));
  Slice slice = {.start = idle.start,
                 .end = idle.end,
                 .label = place,
                 .category = category_of(idle.cause),
                 .stack = idle.stack};
  if (idle.call != analysis::kNoName) {
    slice.detail = label_of_name(idle.call);
    if (slice.label == 0) slice.label = slice.detail;
  } else if (idle.missing != analysis::MissingData::kNothing) {
    slice.detail = label(remedy_for(idle.missing));
  }
  return slice;
}

std::vector<CategoryId> legend_of(const Chart& chart) {
  std::vector<bool> is_used(chart.categories.size());
  for (const Group& group : chart.groups) {
    for (const Lane& lane : group.lanes) {
      for (const Row& row : lane.rows) {
        for (const Slice& slice : row.slices) is_used[slice.category] = true;
        for (const Bin& bin : row.bins) {
          for (const Share& share : bin.shares) is_used[share.category] = true;
        }
      }
    }
  }
  std::vector<CategoryId> legend;
  const auto add_used = [&](CategoryId first, size_t end) {
    for (CategoryId id = first; id < end; ++id) {
      if (is_used[id]) legend.push_back(id);
    }
  };
  add_used(category::kFirstTopKernel, is_used.size());
  add_used(category::kOtherKernels, category::kCopies + 1);
  add_used(0, category::kOtherKernels);
  return legend;
}

}  // namespace weave::exporters
