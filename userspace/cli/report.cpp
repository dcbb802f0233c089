// `perf weave report` says why the GPU was idle and summarises a recording, or compares two.
#include "analysis/report.h"

#include "analysis/diff.h"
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

class ReportVerb final : public Verb {
 public:
  void declare_options(OptionList& options) override {
    const Option input = add_trace_options(options, trace_);
    options.add("--diff", diff_files_, "What changed for each kernel and cause")
        .value_count(2)
        .value_name("OLD NEW")
        .excludes(input);
    add_json_flag(options, json_);
    options.add("--top", layout_.top, "Rows in each table of the text; 0 for all")
        .not_negative()
        .show_default();
  }

  int run() override {
    if (trace_.inputs.files.size() == 1) ignore_first_interrupt_if_piped(trace_.inputs.files[0]);
    if (diff_files_.empty()) {
      print_result(analyse(trace_.inputs.files));
    } else {
      const analysis::Report before = analyse({diff_files_[0]});
      const analysis::Report after = analyse({diff_files_[1]});
      print_result(analysis::Diff(before, after));
    }
    return 0;
  }

 private:
  analysis::Report analyse(const std::vector<std::string>& files) const {
    const Progress progress;
    analysis::ReportOptions options = trace_;
    options.inputs.files = files;
    return analysis::make_report(options);
  }

  template <class Result>
  void print_result(const Result& result) {
    layout_.width = report::terminal_width();
    print(json_ ? report::to_json(result) : report::to_text(result, layout_), result.warnings);
  }

  analysis::ReportOptions trace_;
  std::vector<std::string> diff_files_;
  bool json_ = false;
  report::TextOptions layout_;
};

}  // namespace

std::unique_ptr<Verb> make_report_verb() { return std::make_unique<ReportVerb>(); }

}  // namespace weave::cli
