// `perf weave report` says why the GPU was idle and summarises a recording, or compares two.
#include "analysis/report.h"

#include <charconv>

#include "analysis/diff.h"
#include "base/own_command.h"
#include "base/progress.h"
#include "cli/common_options.h"
#include "cli/perf_signals.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "report/json.h"
#include "report/text.h"
#include "report/text_table.h"

namespace weave::cli {
namespace {

constexpr int kSlowerStatus = 3;

// Returns nothing unless the whole text is a number from 0 to `max`.
std::optional<double> to_amount(std::string_view text, double max) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !(value >= 0 && value <= max)) return {};
  return value;
}

// A kernel's name may have an = of its own.
analysis::Scaling parse_scaling(const std::string& text) {
  constexpr int kMaxFactor = 1000;
  const size_t equals = text.rfind('=');
  if (equals != std::string::npos && equals > 0) {
    if (const std::optional<double> factor = to_amount(text.substr(equals + 1), kMaxFactor))
      return {text.substr(0, equals), *factor};
  }
  throw Error("'{}' is not GLOB=FACTOR with a factor from 0 to {}, such as load_batch=0.5", text,
              kMaxFactor);
}

double parse_percentage(const std::string& text) {
  if (text.ends_with('%')) {
    if (const std::optional<double> value = to_amount(text.substr(0, text.size() - 1), 1e9))
      return *value / 100;
  }
  throw Error("'{}' is not a percentage, such as 5%", text);
}

class ReportVerb final : public Verb {
 public:
  void declare_options(OptionList& options) override {
    const Option input = add_trace_options(options, trace_);
    const Option diff =
        options.add("--diff", diff_files_, "What changed in a step, for each kernel and cause")
            .value_count(2)
            .value_name("OLD NEW")
            .excludes(input);
    options
        .add_parsed(
            "--fail-above", [this](const std::string& text) { limit_ = parse_percentage(text); },
            "With --diff, exit with 3 if the steps are slower by more than this")
        .value_name("N%")
        .needs(diff);
    options
        .add_parsed(
            "--what-if",
            [this](const std::string& text) { trace_.what_if.push_back(parse_scaling(text)); },
            "Predict the run's time with a function, range, operator or kernel scaled. Repeatable")
        .value_name("GLOB=FACTOR")
        .parse_each_use()
        .excludes(diff);
    add_json_flag(options, json_);
    options.add("--top", layout_.top, "Rows in each table of the text; 0 for all")
        .not_negative()
        .show_default();
  }

  int run() override {
    if (trace_.inputs.files.size() == 1) ignore_first_interrupt_if_piped(trace_.inputs.files[0]);
    if (!diff_files_.empty()) return compare();
    print_result(analyse(trace_.inputs.files));
    return 0;
  }

 private:
  int compare() {
    const analysis::Report before = analyse({diff_files_[0]});
    const analysis::Report after = analyse({diff_files_[1]});
    analysis::Diff diff(before, after);
    // A gate must not pass a job that did not run.
    if (limit_ && (diff.run.old_ns == 0 || diff.run.new_ns == 0))
      throw Error("--fail-above: {} has no GPU work", diff_files_[diff.run.old_ns == 0 ? 0 : 1]);
    if (limit_ && !diff.steps)
      diff.warnings.emplace_back("no steps were found, so whole runs are compared; see --step");
    const bool fails = limit_ && diff.is_slower_than(*limit_);
    if (fails) {
      diff.warnings.push_back(fmt::format("slower by more than the limit of {:g} %. {}",
                                          *limit_ * 100, report::verdict_of(diff)));
    }
    print_result(diff);
    return fails ? kSlowerStatus : 0;
  }

  analysis::Report analyse(const std::vector<std::string>& files) {
    const Progress progress;
    analysis::ReportOptions options = trace_;
    options.inputs.files = files;
    return analysis::make_report(options, &freeing_);
  }

  template <class Result>
  void print_result(const Result& result) {
    layout_.width = report::terminal_width();
    print(json_ ? report::to_json(result) : with_own_command(report::to_text(result, layout_)),
          result.warnings);
  }

  analysis::ReportOptions trace_;
  std::vector<std::string> diff_files_;
  std::optional<double> limit_;
  bool json_ = false;
  report::TextOptions layout_;
  Background freeing_;
};

}  // namespace

std::unique_ptr<Verb> make_report_verb() { return std::make_unique<ReportVerb>(); }

}  // namespace weave::cli
