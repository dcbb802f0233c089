// Makes the chart's lanes for the job as a whole: its steps, and its critical path.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/call_roles.h"
#include "analysis/host_timeline.h"
#include "analysis/threads.h"
#include "export/chart_maker.h"
#include "report/idle_phrases.h"
#include "report/numbers.h"

namespace weave::exporters {

void ChartMaker::add_path_lane(Detail& detail, Group& group) {
  std::map<timeline::TaskId, timeline::TaskId> pids;
  for (const ShownThread& thread : threads_.threads) pids[thread.tid] = thread.pid;
  const auto thread_of = [&](timeline::TaskId tid) {
    if (pids.contains(tid)) return label_of_thread(pids[tid], tid);
    const auto calls = timeline::equal_range_by(trace_.calls, tid, &timeline::ThreadSlice::tid);
    return label_of_thread(calls.empty() ? tid : calls.front().pid, tid);
  };

  SliceJoiner lane(LaneBuilder({.name = "critical path", .kind = LaneKind::kPath}, 1, detail));
  const auto add = [&](Interval time, LabelId name, CategoryId category, LabelId owner) {
    analyses_.selection.clip(time.start, time.end, [&](Interval part) {
      lane.add({.start = part.start,
                .end = part.end,
                .label = name,
                .category = category,
                .link = owner},
               0);
    });
  };
  // While a thread only waits to be given work, the path is on the thread that gives it.
  const auto add_host = [&](timeline::TaskId tid, Interval time) {
    const analysis::CallingThread* caller = analyses_.roles().find_thread(tid);
    analysis::for_each_part(time, [&](Interval part) {
      for (const analysis::IdleSlice& slice : analyses_.host_timeline().split(
               {.tid = tid, .time = part, .pid = caller != nullptr ? caller->pid : 0})) {
        const LabelId thread = thread_of(slice.tid != 0 ? slice.tid : tid);
        add({slice.start, slice.end}, thread, category::kHostOnPath, thread);
      }
    });
  };
  for (const analysis::PathPiece& piece : path_) {
    if (piece.work == nullptr) {
      add_host(piece.tid, piece.time);
      continue;
    }
    const uint64_t start = std::clamp(piece.work->start, piece.time.start, piece.time.end);
    const bool has_launch = trace_.launch_of(*piece.work) != nullptr;
    add({piece.time.start, start}, 0,
        has_launch ? category::kLatencyOnPath : category_of(analysis::Cause::kUnknown), 0);
    add({start, piece.time.end}, label_of_name(trace_.name_of(*piece.work)), category::kWorkOnPath,
        label_of_queue(*piece.work));
  }
  lane.finish(group);
}

Group ChartMaker::job_group(Detail& detail) {
  // A label for each of a million steps would be too many. The chart of steps numbers them all.
  constexpr size_t kMaxNumbered = 20'000;
  Group group = {.title = "job", .kind = GroupKind::kJob};
  const analysis::Steps& steps = report_.steps;
  LaneBuilder lane({.name = "steps", .kind = LaneKind::kSteps}, 1, detail);
  for (size_t index = 0; index < steps.list.size(); ++index) {
    const analysis::Step& step = steps.list[index];
    Slice slice = {.start = step.start,
                   .end = step.start + step.ns,
                   .label = label(index < kMaxNumbered ? fmt::format("step {}", index) : "step"),
                   .category = category_of_step(steps, index)};
    if (const auto excess = steps.excess.find(index); excess != steps.excess.end())
      slice.detail = label(excess_text(excess->second));
    lane.add(slice);
  }
  lane.finish(group);
  add_path_lane(detail, group);
  return group;
}

CategoryId category_of_step(const analysis::Steps& steps, size_t index) {
  if (index < steps.warm_up_count) return category::kWarmUp;
  return steps.is_outlier(index) ? category::kSlowStep : category::kStep;
}

std::string excess_text(const analysis::Activity& excess) {
  return fmt::format("{} more than usual {}", report::format_duration(excess.ns),
                     report::describe(excess));
}

}  // namespace weave::exporters
