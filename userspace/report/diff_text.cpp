// What `report --diff` prints.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "report/idle_phrases.h"
#include "report/numbers.h"
#include "report/text_page.h"

namespace weave::report {
namespace {

using analysis::Change;

// Every table of changes starts with the same columns.
Columns change_columns(const Columns& rest) {
  return concatenate({{"old"}, {"new"}, {"change"}, {""}}, rest);
}

Row change_row(const Change& change, const Row& rest) {
  const auto magnitude = static_cast<uint64_t>(std::abs(change.delta()));
  const std::string sign = change.delta() < 0 ? "-" : "+";
  std::string relative;
  if (change.old_ns == 0) {
    relative = magnitude == 0 ? "" : "new";
  } else {
    relative = change.new_ns == 0 ? "gone" : sign + format_share(magnitude, change.old_ns);
  }
  return concatenate({format_duration(change.old_ns), format_duration(change.new_ns),
                      sign + format_duration(magnitude), relative},
                     rest);
}

Row named_change_row(const Change& change) { return change_row(change, {change.name}); }

Row function_change_row(const Change& change) {
  return change_row(change, {change.name, change.function});
}

Row kernel_change_row(const Change& change) {
  return change_row(change,
                    {format_count(change.old_count), format_count(change.new_count), change.name});
}

void add_changes(TextPage& page, const analysis::Changes& changes, const std::string& suffix) {
  page.table("Devices" + suffix, change_columns({{"", TextTable::kText}}), changes.totals,
             named_change_row);
  page.table("Idle causes" + suffix, change_columns({{"cause", TextTable::kText}}), changes.causes,
             named_change_row);
  page.ranking("Idle causes by function" + suffix,
               change_columns({{"cause", TextTable::kText}, {"where", TextTable::kName}}),
               changes.places, function_change_row);
  page.ranking("Kernels" + suffix,
               change_columns({{"old count"}, {"new count"}, {"name", TextTable::kName}}),
               changes.kernels, kernel_change_row);
}

Row step_row(const char* label, const analysis::StepFigures& run) {
  return {label,
          format_count(run.steps.count),
          format_duration(run.steps.p25_ns),
          format_duration(run.steps.median_ns),
          format_duration(run.steps.p75_ns),
          format_duration(run.mean_ns),
          run.name};
}

std::string change_text(const char* what, const Change& change) {
  const auto ns = static_cast<uint64_t>(std::abs(change.delta()));
  const std::string from_to =
      fmt::format("The {} went from {} to {}", what, format_duration(change.old_ns),
                  format_duration(change.new_ns));
  if (1000 * ns < change.old_ns) return from_to + ": no change";
  return fmt::format("{}: {} {}", from_to, percent(ns, change.old_ns),
                     change.delta() > 0 ? "slower" : "quicker");
}

double ratio_of(const Change& change) {
  return static_cast<double>(change.new_ns) /
         static_cast<double>(std::max<uint64_t>(change.old_ns, 1));
}

}  // namespace

std::string verdict_of(const analysis::Diff& diff) {
  if (!diff.steps) return change_text("run", diff.run) + ".";
  std::string text = fmt::format("{}, which is {} the steps' own spread.",
                                 change_text("median step", diff.headline()),
                                 diff.steps->is_beyond_spread() ? "beyond" : "within");
  const Change mean = {.old_ns = diff.steps->before.mean_ns, .new_ns = diff.steps->after.mean_ns};
  if (std::abs(ratio_of(mean) - ratio_of(diff.headline())) > 0.05)
    text += " " + change_text("mean step", mean) + ".";
  return text;
}

std::string to_text(const analysis::Diff& diff, const TextOptions& options) {
  TextPage page(options);
  if (diff.headline().old_ns > 0) page.paragraph(verdict_of(diff), "");
  page.text += printable(fmt::format("From {} to {}", diff.old_file, diff.new_file)) + "\n";
  if (!diff.steps) {
    add_changes(page, diff.whole, "");
    return page.text;
  }
  page.table("Steps, without warm-up",
             {{"", TextTable::kText},
              {"count"},
              {"p25"},
              {"median"},
              {"p75"},
              {"mean"},
              {"begins with", TextTable::kName}},
             {step_row("old", diff.steps->before), step_row("new", diff.steps->after)});
  add_changes(page, diff.steps->per_step, " (times are per step)");
  return page.text;
}

}  // namespace weave::report
