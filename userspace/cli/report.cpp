#include "base/progress.h"
#include "cli/verbs.h"
#include "export/json.h"
#include "export/table.h"
#include "export/text.h"

namespace weave::cli {
namespace {

template <class Result>
int show(const Result& result, const ReadOptions& options) {
  print(options.json ? output::to_json(result)
                     : output::to_text(result, {output::terminal_width(), options.top}),
        result.warnings);
  return 0;
}

analysis::Report report_on(analysis::ReportOptions of, const Words& files) {
  const Progress progress;
  of.inputs.files = files;
  return make_report(of);
}

}  // namespace

int report(const ReadOptions& options, const analysis::ReportOptions& of, const Words& diff) {
  if (diff.empty()) return show(report_on(of, of.inputs.files), options);
  const analysis::Report before = report_on(of, {diff[0]});
  return show(analysis::Diff(before, report_on(of, {diff[1]})), options);
}

}  // namespace weave::cli
