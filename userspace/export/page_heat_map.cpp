// Sums each GPU's time in each step, for the heat map that stands in for the lanes of many ranks.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/sort_rows.h"
#include "export/lane_builder.h"
#include "export/page_parts.h"

namespace weave::exporters {
namespace {

constexpr size_t kMaxRows = 100, kMaxCells = 200'000;
constexpr size_t kRowsWithoutSteps = 40;

// The time of one row of the map: a step, a few steps in a row, or an equal part of the run.
struct Period {
  Interval time;
  std::string name;
};

std::vector<Period> periods_of(const analysis::Analyses& analyses, const analysis::Steps& steps,
                               size_t max_rows) {
  std::vector<Period> periods;
  if (steps.list.size() < 2) {
    const Grid parts(analyses.selection.extent(), std::min(kRowsWithoutSteps, max_rows));
    for (size_t i = 0; i < parts.size(); ++i)
      periods.push_back({{parts.start_of(i), parts.start_of(i + 1)}, fmt::format("part {}", i)});
    return periods;
  }
  const size_t stride = (steps.list.size() + max_rows - 1) / max_rows;
  for (size_t first = 0; first < steps.list.size(); first += stride) {
    const size_t last = std::min(first + stride, steps.list.size()) - 1;
    periods.push_back({{steps.list[first].start, steps.list[last].start + steps.list[last].ns},
                       first == last ? fmt::format("step {}", first)
                                     : fmt::format("steps {} to {}", first, last)});
  }
  return periods;
}

// Sums the union of some slices in each period. They must come in order of start.
class UnionByPeriod {
 public:
  explicit UnionByPeriod(const std::vector<Period>& periods)
      : periods_(&periods), ns_(periods.size()) {}

  void add(Interval time) {
    const std::vector<Period>& periods = *periods_;
    const uint64_t start = std::max(time.start, covered_until_);
    if (start >= time.end) return;
    covered_until_ = time.end;
    while (next_ < periods.size() && periods[next_].time.end <= start) ++next_;
    for (size_t i = next_; i < periods.size() && periods[i].time.start < time.end; ++i)
      ns_[i] += std::min(time.end, periods[i].time.end) - std::max(start, periods[i].time.start);
  }

  Json json() const {
    return Json::array_of(ns_, [](uint64_t ns) { return ns; });
  }

 private:
  const std::vector<Period>* periods_;
  std::vector<uint64_t> ns_;
  uint64_t covered_until_ = 0;
  size_t next_ = 0;
};

}  // namespace

Json page_heat_map(const analysis::Analyses& analyses, const analysis::Report& report,
                   const TaskNames& task_names) {
  const timeline::Trace& trace = analyses.trace;
  std::vector<ShownGpu> gpus = reported_gpus(trace, report);
  analysis::sort_rows(gpus, [&](const ShownGpu& a, const ShownGpu& b) {
    return task_names.rank_of_gpu(a.device) < task_names.rank_of_gpu(b.device);
  });
  const std::vector<Period> periods =
      periods_of(analyses, report.steps, std::clamp<size_t>(kMaxCells / gpus.size(), 1, kMaxRows));

  std::vector<UnionByPeriod> busy(trace.devices.size(), UnionByPeriod(periods)), computing = busy;
  for (const timeline::GpuSlice& slice : trace.gpu_slices) {
    if (!analyses.selection.has_owner(slice)) continue;
    busy[trace.device_of(slice)].add({slice.start, slice.end});
    if (!analyses.collective_kernels.has(slice))
      computing[trace.device_of(slice)].add({slice.start, slice.end});
  }

  const auto period_json = [&](const Period& period) {
    return Json::object({{"name", period.name},
                         {"start", page_time(trace, period.time.start)},
                         {"end", page_time(trace, period.time.end)}});
  };
  const auto gpu_json = [&](const ShownGpu& gpu) {
    const std::set<timeline::TaskId>& users = task_names.users_of(gpu.device);
    const timeline::Input* input = users.empty() ? nullptr : trace.input_of(*users.begin());
    const Interval recorded = input != nullptr ? input->extent : trace.extent;
    // With a file for each rank, that file alone is the quickest to export.
    const bool has_own_file = input != nullptr && trace.inputs.size() > 1;
    return Json::object({{"name", task_names.gpu(gpu.device)},
                         {"rank", task_names.rank_of_gpu(gpu.device)},
                         {"id", trace.devices[gpu.device].id},
                         {"is_straggler", gpu.is_straggler},
                         {"file", has_own_file ? Json(shell_words({input->file})) : Json()},
                         {"start", page_time(trace, recorded.start)},
                         {"end", page_time(trace, recorded.end)},
                         {"busy_ns", busy[gpu.device].json()},
                         {"computing_ns", computing[gpu.device].json()}});
  };
  return Json::object({{"has_steps", report.steps.list.size() >= 2},
                       {"periods", Json::array_of(periods, period_json)},
                       {"gpus", Json::array_of(gpus, gpu_json)}});
}

}  // namespace weave::exporters
