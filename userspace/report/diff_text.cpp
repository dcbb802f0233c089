// What `report --diff` prints.
#include <fmt/core.h>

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

Row step_row(const char* label, const analysis::StepFigures& steps) {
  return {label,
          format_count(steps.count),
          format_duration(steps.p25_ns),
          format_duration(steps.median_ns),
          format_duration(steps.p75_ns),
          format_duration(steps.mean_ns),
          steps.name};
}

}  // namespace

std::string verdict_of(const analysis::Diff& diff) {
  const Change change = diff.headline();
  std::string text =
      fmt::format("The {} went from {} to {}: {} {}", diff.steps ? "median step" : "run",
                  format_duration(change.old_ns), format_duration(change.new_ns),
                  percent(static_cast<uint64_t>(std::abs(change.delta())), change.old_ns),
                  change.delta() > 0 ? "slower" : "quicker");
  if (diff.steps) {
    text += fmt::format(", which is {} the steps' own spread",
                        diff.steps->is_beyond_spread() ? "beyond" : "within");
  }
  return text + ".";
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
