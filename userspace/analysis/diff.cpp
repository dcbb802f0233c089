#include "analysis/diff.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdlib>
#include <map>
#include <utility>

#include "analysis/sort_rows.h"

namespace weave::analysis {
namespace {

void sort_by_change(std::vector<Change>& changes) {
  sort_rows(changes, [](const Change& a, const Change& b) {
    return std::abs(a.delta()) > std::abs(b.delta());
  });
}

// Matches up the entries of the two reports by their name and function.
class ChangeList {
 public:
  Change& entry(const std::string& name, const std::string& function = "") {
    Change& change = changes_[{name, function}];
    change.name = name;
    change.function = function;
    return change;
  }

  std::vector<Change> take() {
    std::vector<Change> list;
    list.reserve(changes_.size());
    for (auto& [key, change] : changes_) list.push_back(std::move(change));
    sort_by_change(list);
    return list;
  }

 private:
  std::map<std::pair<std::string, std::string>, Change> changes_;
};

Changes compare(const Report& before, const Report& after) {
  Change span = {.name = "span"}, busy = {.name = "busy"}, idle = {.name = "idle"};
  ChangeList by_kernel, by_cause, by_place;

  // `ns` and `count` are the members of Change that get this report's figures.
  const auto add_report = [&](const Report& report, uint64_t Change::*ns, uint64_t Change::*count) {
    for (const Kernel& kernel : report.gpu.kernels) {
      Change& change = by_kernel.entry(kernel.name);
      change.*ns += kernel.duration.total();
      change.*count += kernel.duration.count();
    }
    for (const DeviceSummary& device : report.gpu.devices) {
      span.*ns += device.span;
      busy.*ns += device.busy;
      idle.*ns += device.span - device.busy;
      for (const IdleCause& cause : device.idle) {
        by_cause.entry(key_of(cause.cause)).*ns += cause.ns;
        for (const Where& where : cause.where)
          by_place.entry(key_of(cause.cause), where.function).*ns += where.ns;
      }
    }
  };
  add_report(before, &Change::old_ns, &Change::old_count);
  add_report(after, &Change::new_ns, &Change::new_count);

  return {.totals = {span, busy, idle},
          .kernels = by_kernel.take(),
          .causes = by_cause.take(),
          .places = by_place.take()};
}

Changes divide(Changes changes, uint64_t old_steps, uint64_t new_steps) {
  for (std::vector<Change>* list :
       {&changes.totals, &changes.kernels, &changes.causes, &changes.places}) {
    for (Change& change : *list) {
      change.old_ns /= old_steps;
      change.new_ns /= new_steps;
    }
    if (list != &changes.totals) sort_by_change(*list);
  }
  return changes;
}

StepFigures figures_of(const Steps& steps) {
  constexpr size_t kBlocks = 5;
  const std::span<const Step> list = std::span(steps.list).subspan(steps.warm_up_count);
  const size_t block_size = std::max<size_t>(list.size() / kBlocks, 1);
  Distribution blocks;
  for (size_t first = 0; first + block_size <= list.size(); first += block_size) {
    uint64_t ns = 0;
    for (const Step& step : list.subspan(first, block_size)) ns += step.ns;
    blocks.add(ns / block_size);
  }
  return {.name = steps.name,
          .steps = {list.size(), steps.p25_ns, steps.median_ns, steps.p75_ns},
          .blocks = {blocks.count(), blocks.percentile(25), blocks.percentile(50),
                     blocks.percentile(75)},
          .mean_ns = steps.total_ns / list.size()};
}

bool lies_above(const Quartiles& high, const Quartiles& low) {
  return high.median_ns > low.p75_ns && low.median_ns < high.p25_ns;
}

// Half the width of a box plot's notch, after McGill, Tukey and Larsen. Two medians differ with
// about 95 % confidence if their notches do not overlap.
double notch_ns(const Quartiles& values) {
  return 1.57 * static_cast<double>(values.p75_ns - values.p25_ns) /
         std::sqrt(static_cast<double>(values.count));
}

bool has_slowed(const Quartiles& before, const Quartiles& after, double limit) {
  const auto old_ns = static_cast<double>(before.median_ns);
  const double change_ns = static_cast<double>(after.median_ns) - old_ns;
  return change_ns > limit * old_ns &&
         (lies_above(after, before) || change_ns > notch_ns(before) + notch_ns(after));
}

}  // namespace

bool StepChange::is_beyond_spread() const {
  return lies_above(after.steps, before.steps) || lies_above(before.steps, after.steps);
}

Diff::Diff(const Report& before, const Report& after)
    : old_file(before.file),
      new_file(after.file),
      run{.old_ns = before.answers.run_ns, .new_ns = after.answers.run_ns},
      whole(compare(before, after)) {
  for (const Report* report : {&before, &after}) {
    for (const std::string& warning : report->warnings)
      warnings.push_back(report->file + ": " + warning);
    if (report->simulated) warnings.push_back(report->file + " has simulated counters");
  }
  if (before.steps.list.empty() || after.steps.list.empty()) return;
  steps = {figures_of(before.steps), figures_of(after.steps),
           divide(whole, before.steps.list.size(), after.steps.list.size())};
  if (before.steps.name != after.steps.name) {
    warnings.push_back(fmt::format(
        "the old steps begin with {}, and the new ones with {}; --step names one for both",
        before.steps.name, after.steps.name));
  }
}

Change Diff::headline() const {
  if (!steps) return run;
  return {.old_ns = steps->before.steps.median_ns, .new_ns = steps->after.steps.median_ns};
}

bool Diff::is_slower_than(double limit) const {
  if (!steps) return static_cast<double>(run.delta()) > limit * static_cast<double>(run.old_ns);
  // Blocks of different sizes have different medians, so the mean has to agree with them.
  const bool has_slower_mean = static_cast<double>(steps->after.mean_ns) >
                               (1 + limit) * static_cast<double>(steps->before.mean_ns);
  return has_slowed(steps->before.steps, steps->after.steps, limit) ||
         (has_slower_mean && has_slowed(steps->before.blocks, steps->after.blocks, limit));
}

}  // namespace weave::analysis
