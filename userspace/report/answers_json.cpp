// The report's JSON on advice, predictions, steps, owners and collectives.
#include <algorithm>
#include <span>

#include "report/advice_text.h"
#include "report/json_parts.h"
#include "report/places.h"

namespace weave::report {
namespace {

using analysis::Activity;

// The tables of `query` have all the steps and collectives, however many there are.
constexpr size_t kMaxSteps = 20'000, kMaxCollectives = 100'000, kMaxActivities = 100;

template <class T>
std::span<const T> first_of(const std::vector<T>& items, size_t count) {
  return std::span(items).first(std::min(items.size(), count));
}

Json activity_json(const Activity& activity) {
  Json object = place_json(activity.place);
  object.set({{"cause", cause_key_of(activity)}, {"ns", activity.ns}});
  return object;
}

Json activities_json(const std::vector<Activity>& activities) {
  return Json::array_of(first_of(activities, kMaxActivities), activity_json);
}

Json advice_json(const analysis::Report& report, const analysis::Advice& advice) {
  return Json::object({{"rule", key_of(advice.rule)},
                       {"text", advice_text(report, advice)},
                       {"gain_ns", advice.gain_ns}});
}

Json what_if_json(const analysis::Answers& answers) {
  if (!answers.what_if) return {};
  return Json::object({{"now_ns", answers.run_ns},
                       {"predicted_ns", answers.what_if->predicted_ns},
                       {"is_bound", !answers.missing_edges.empty()},
                       {"missing", answers.missing_edges}});
}

Json critical_path_json(const analysis::Answers& answers) {
  if (answers.run_ns == 0) return {};
  const analysis::CriticalPath& path = answers.critical_path;
  return Json::object({{"ns", answers.run_ns},
                       {"host_ns", path.host_ns},
                       {"kernel_ns", path.kernel_ns},
                       {"copy_ns", path.copy_ns},
                       {"collective_ns", path.collective_ns},
                       {"latency_ns", path.latency_ns},
                       {"unknown_latency_ns", path.unknown_latency_ns},
                       {"is_sampled", path.is_sampled},
                       {"activities", activities_json(path.activities)}});
}

Json straggler_json(const std::optional<analysis::Straggler>& straggler) {
  if (!straggler) return {};
  return Json::object({{"rank", straggler->rank},
                       {"late_ns", straggler->late_ns},
                       {"unrecorded_ns", straggler->unrecorded_ns},
                       {"excess", straggler->excess ? activity_json(*straggler->excess) : Json()},
                       {"activities", activities_json(straggler->activities)}});
}

Json step_json(const analysis::Steps& steps, size_t index) {
  const analysis::Step& step = steps.list[index];
  const auto found = steps.excess.find(index);
  const Activity* excess = found != steps.excess.end() ? &found->second : nullptr;
  Json object = Json::object({{"index", index},
                              {"start_ns", step.start},
                              {"ns", step.ns},
                              {"busy_ns", step.busy_ns},
                              {"outlier", steps.is_outlier(index)},
                              {"warm_up", index < steps.warm_up_count},
                              {"cause", excess != nullptr ? cause_key_of(*excess) : Json()},
                              {"function", excess != nullptr ? excess->place.function : Json()}});
  if (excess != nullptr) {
    const analysis::Place& place = excess->place;
    object.set({{"file", null_if_empty(place.file)},
                {"line", place.line != 0 ? place.line : Json()},
                {"excess_ns", excess->ns}});
  }
  return object;
}

Json steps_json(const analysis::Steps& steps) {
  if (steps.list.empty()) return {};
  Json list = Json::array();
  for (size_t index = 0; index < std::min(steps.list.size(), kMaxSteps); ++index)
    list.push_back(step_json(steps, index));
  for (const auto& [index, excess] : steps.excess) {
    if (index >= kMaxSteps) list.push_back(step_json(steps, index));
  }
  return Json::object({{"name", steps.name},
                       {"count", steps.list.size()},
                       {"median_ns", steps.median_ns},
                       {"p25_ns", steps.p25_ns},
                       {"p75_ns", steps.p75_ns},
                       {"typical", activities_json(steps.typical)},
                       {"list", std::move(list)}});
}

// Only the own times of operators add up to the whole, so that is their `gpu_ns`.
Json operator_json(const analysis::Owner& owner) {
  return Json::object({{"name", owner.name},
                       {"count", owner.count},
                       {"gpu_ns", owner.own_gpu_ns},
                       {"inclusive_gpu_ns", owner.gpu_ns},
                       {"host_ns", owner.host_ns}});
}

Json module_json(const analysis::Owner& owner) {
  return Json::object({{"name", owner.name},
                       {"count", owner.count},
                       {"gpu_ns", owner.gpu_ns},
                       {"own_gpu_ns", owner.own_gpu_ns},
                       {"host_ns", owner.host_ns}});
}

Json line_json(const analysis::LaunchSite& site) {
  Json object = place_json(site);
  object.set({{"count", site.count}, {"gpu_ns", site.gpu_ns}, {"host_ns", site.host_ns}});
  return object;
}

Json function_json(const FunctionTotal& total) {
  Json object = place_json(total.time);
  object.set({{"ns", total.time.ns}, {"cause", key_of(total.largest_cause)}});
  return object;
}

Json kernel_total_json(const analysis::GpuSummary& gpu, const analysis::KernelTotal& kernel) {
  Json object = Json::object({{"name", kernel.name}, {"devices", kernel.rows.size()}});
  add_durations(object, gpu.merged(kernel, &analysis::Kernel::duration));
  return object;
}

Json collective_json(const analysis::CollectiveRow& row) {
  const bool has_size = row.bytes > 0;
  const double per_second =
      1e9 * static_cast<double>(row.bytes) / static_cast<double>(row.transfer_ns);
  return Json::object({{"name", *row.name},
                       {"start_ns", row.start},
                       {"ranks", row.rank_count},
                       {"skew_ns", row.skew_ns},
                       {"last_rank", row.last_rank},
                       {"transfer_ns", row.transfer_ns},
                       {"bytes", has_size ? row.bytes : Json()},
                       {"bytes_per_second", has_size ? per_second : Json()}});
}

}  // namespace

void add_answers(Json& document, const analysis::Report& report) {
  const analysis::Answers& answers = report.answers;
  const analysis::WorldSize& size = report.world_size;
  document.set(
      {{"advice", Json::array_of(
                      answers.advice,
                      [&](const analysis::Advice& advice) { return advice_json(report, advice); })},
       {"what_if", what_if_json(answers)},
       {"critical_path", critical_path_json(answers)},
       {"steps", steps_json(report.steps)},
       {"straggler", straggler_json(answers.straggler)},
       {"missing_ranks", size.all > 0 ? size.missing() : Json()},
       {"collective_count", report.collectives.size()},
       {"collectives",
        Json::long_array_of(first_of(report.collectives, kMaxCollectives), collective_json)},
       {"idle_functions", Json::array_of(totals_by_function(report.idle), function_json)},
       {"kernel_totals", Json::long_array_of(report.gpu.kernel_totals,
                                             [&](const analysis::KernelTotal& kernel) {
                                               return kernel_total_json(report.gpu, kernel);
                                             })},
       {"operators", Json::array_of(report.owners.operators, operator_json)},
       {"modules", Json::array_of(report.owners.modules, module_json)},
       {"launching_lines", Json::array_of(report.owners.lines, line_json)}});
}

}  // namespace weave::report
