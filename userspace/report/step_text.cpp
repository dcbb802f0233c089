// The sections of the text report on steps and on the critical path.
#include <fmt/core.h>

#include "report/idle_phrases.h"
#include "report/numbers.h"
#include "report/places.h"
#include "report/text_page.h"
#include "symbols/distinct_names.h"

namespace weave::report {
namespace {

using analysis::Activity;
using analysis::Steps;

// Unless --top 0 asks for everything, a table has this many activities of each side, and none that
// is under 1/N of the whole.
constexpr size_t kMaxActivities = 5;
constexpr uint64_t kActivityLimit = 100;

const char* state_of(const Activity& activity) {
  if (activity.is_on_gpu) return "GPU";
  return activity.cause == analysis::Cause::kUnknown ? "host" : key_of(activity.cause);
}

void add_activities(TextPage& page, const std::string& title,
                    const std::vector<Activity>& activities, uint64_t whole_ns) {
  std::vector<std::string> kernels(activities.size());
  for (size_t i = 0; i < activities.size(); ++i) {
    if (activities[i].is_on_gpu) kernels[i] = activities[i].place.function;
  }
  kernels = symbols::shorten_distinctly(kernels, 2 * page.width() / 3);

  std::vector<Row> rows;
  for (const bool on_gpu : {false, true}) {
    size_t count = 0;
    for (const Activity& activity : activities) {
      if (activity.is_on_gpu != on_gpu) continue;
      if (!page.shows_all() &&
          (count++ == kMaxActivities || kActivityLimit * activity.ns < whole_ns))
        break;
      std::string name = on_gpu ? kernels[static_cast<size_t>(&activity - activities.data())]
                                : place_text(activity.place, page.width() / 3);
      if (!activity.call.empty() && activity.call != activity.place.function)
        name += " > " + short_name(activity.call);
      rows.push_back({format_duration(activity.ns), format_share(activity.ns, whole_ns),
                      state_of(activity), std::move(name)});
    }
  }
  page.table(title, {{"time"}, {"share"}, {"", TextTable::kText}, {"where", TextTable::kProse}},
             std::move(rows));
}

std::string source_of(const Steps& steps) {
  const char* source = steps.source == analysis::StepSource::kKernel ? "GPU work"
                       : steps.source == analysis::StepSource::kMark ? "mark"
                                                                     : "range";
  return fmt::format("each begins with the {} {}", source, short_name(steps.name));
}

void add_slow_steps(TextPage& page, const Steps& steps) {
  std::vector<size_t> slow = steps.slowest_outliers();
  for (size_t index = 0; index < steps.warm_up_count; ++index) slow.push_back(index);
  page.ranking("Slow steps",
               {{"step"},
                {"time"},
                {"x median"},
                {"", TextTable::kText},
                {"more than in a typical step", TextTable::kProse}},
               slow, [&](size_t index) -> Row {
                 const auto excess = steps.excess.find(index);
                 return {std::to_string(index), format_duration(steps.list[index].ns),
                         format_ratio(steps.list[index].ns, steps.median_ns),
                         index < steps.warm_up_count ? "warm-up" : "",
                         excess == steps.excess.end()
                             ? ""
                             : format_duration(excess->second.ns) + " " + describe(excess->second)};
               });
}

}  // namespace

void add_steps(TextPage& page, const Steps& steps) {
  if (steps.list.empty()) return;
  page.table(fmt::format("Steps ({})", source_of(steps)),
             {{"count"}, {"warm-up"}, {"min"}, {"p25"}, {"median"}, {"p75"}, {"max"}, {"GPU busy"}},
             {{format_count(steps.list.size()), format_count(steps.warm_up_count),
               format_duration(steps.min_ns), format_duration(steps.p25_ns),
               format_duration(steps.median_ns), format_duration(steps.p75_ns),
               format_duration(steps.max_ns), format_duration(steps.typical_busy_ns)}});
  add_activities(page, "A typical step (the host and the GPU run side by side)", steps.typical,
                 steps.median_ns);
  add_slow_steps(page, steps);
}

void add_critical_path(TextPage& page, const analysis::Answers& answers) {
  const analysis::CriticalPath& path = answers.critical_path;
  std::string title = "Critical path:";
  for (const auto& [name, ns] :
       {std::pair("host", path.host_ns), std::pair("kernels", path.kernel_ns),
        std::pair("copies", path.copy_ns), std::pair("collectives", path.collective_ns),
        std::pair("latency", path.latency_ns - path.unknown_latency_ns),
        std::pair("unknown", path.unknown_latency_ns)}) {
    if (ns == 0) continue;
    title += fmt::format("{} {} {}", title.ends_with(':') ? "" : ",", name,
                         format_share(ns, answers.run_ns));
  }
  if (path.is_sampled) title += " (the host's functions are estimated)";
  add_activities(page, title, path.activities, answers.run_ns);
}

}  // namespace weave::report
