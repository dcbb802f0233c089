// Makes a chart. The lanes of GPUs, of threads and of the whole job each have a file, and this is
// what they share.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/analyses.h"
#include "base/flat_map.h"
#include "base/interner.h"
#include "export/chart.h"
#include "export/lane_builder.h"
#include "export/shown_gpus.h"
#include "export/shown_threads.h"
#include "export/task_names.h"

namespace weave::exporters {

// A picture has one lane for all of a GPU's work, and of the host only one thread's ranges.
enum class ChartStyle : uint8_t { kPage, kPicture };

class ChartMaker {
 public:
  // `path` is the critical path in order of time. A picture does without.
  ChartMaker(analysis::Analyses& analyses, const analysis::Report& report, ChartStyle style,
             std::span<const analysis::PathPiece> path = {});

  // Each call reads the whole trace.
  Chart make(Detail& detail);

  const ShownGpus& gpus() const { return gpus_; }
  const TaskNames& names() const { return names_; }

 private:
  // These are in chart_gpus.cpp, chart_threads.cpp and chart_job.cpp. The first returns a group for
  // each GPU that is shown, after one for the mean of all if those are only some.
  friend class GpuGroups;
  std::vector<Group> gpu_groups(Detail& detail);
  Group thread_group(const ShownThread& thread, Detail& detail);
  Group job_group(Detail& detail);

  void add_states_and_frames(const ShownThread& thread, Detail& detail, Group& group);
  void add_path_lane(Detail& detail, Group& group);
  void add_notes(Chart& chart) const;

  LabelId label(std::string_view text) { return labels_.id(text); }
  LabelId label_of_name(uint32_t name);
  LabelId label_of_thread(timeline::TaskId pid, timeline::TaskId tid);
  LabelId label_of_queue(const timeline::GpuSlice& slice);
  // A stretch of idle time or of a thread's time, which is labelled by its place.
  Slice slice_of(const analysis::IdleSlice& idle);

  analysis::Analyses& analyses_;
  const timeline::Trace& trace_;
  const analysis::Report& report_;
  const ChartStyle style_;
  const std::span<const analysis::PathPiece> path_;
  const TaskNames names_;
  const ShownGpus gpus_;
  const ShownThreads threads_;

  Interner labels_;
  // Each of these labels is 0 until it is first needed.
  std::vector<LabelId> name_labels_;  // It is indexed like Trace::names.
  FlatMap<LabelId> thread_labels_, queue_labels_, place_labels_;
};

// These two are in chart_job.cpp, and serve the page's chart of steps too.
CategoryId category_of_step(const analysis::Steps& steps, size_t index);
std::string excess_text(const analysis::Activity& excess);

// Adds the panels of counters, each line with so many values. It is in chart_lines.cpp.
void add_line_panels(const analysis::Analyses& analyses, const analysis::Report& report,
                     size_t values, Chart& chart);

}  // namespace weave::exporters
