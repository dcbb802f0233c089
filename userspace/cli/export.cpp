#include <filesystem>

#include "base/progress.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "export/files.h"

namespace weave::cli {
namespace {

constexpr uint64_t kSpreadsheetRows = 1'048'575;
constexpr uint64_t kBrowserBytes = 1'000'000'000;

Warnings write(const ExportOptions& options) {
  const std::string ending = std::filesystem::path(options.output).extension();
  NewFile file(options.output);
  const Progress progress;
  const timeline::Trace trace(options.of.inputs);
  analysis::Analyses analyses(trace, options.of);
  Warnings warnings = trace.warnings;
  if (ending == ".pftrace") output::write_perfetto(analyses, file);
  if (ending == ".html") output::write_html(analyses, file);
  if (ending == ".svg") output::write_svg(analyses, file);
  if (ending == ".png") output::write_png(analyses, file);
  if (ending == ".csv" && output::write_csv(analyses, file) > kSpreadsheetRows)
    warnings.emplace_back(
        "this has more rows than a spreadsheet takes. Narrow it with --time or --range.");
  if (ending == ".folded") {
    const bool idle = options.idle || options.output.ends_with(".idle.folded");
    const analysis::Flame flame = idle ? idle_flame(trace, analyses.idle())
                                       : gpu_flame(trace, analyses.selection, analyses.gaps);
    if (flame.empty())
      warnings.push_back(fmt::format("there is no GPU {} to show", idle ? "idle time" : "work"));
    output::write_folded(flame, file);
  }
  file.commit();
  return warnings;
}

}  // namespace

int export_to(const ExportOptions& options) {
  for (const std::string& input : options.of.inputs.files) {
    std::error_code none;
    if (std::filesystem::equivalent(input, options.output, none))
      throw Error("{} is the input, and is not replaced", input);
  }
  Warnings warnings = write(options);
  const uint64_t size = std::filesystem::file_size(options.output);
  if (size > kBrowserBytes && options.output.ends_with(".pftrace"))
    warnings.emplace_back(
        "a browser may not open a trace this large. Narrow it with --time, --pid or --gpu.");
  print("", warnings);
  tell(fmt::format("wrote {} ({:.1f} MB)", options.output, static_cast<double>(size) / 1e6));
  return 0;
}

}  // namespace weave::cli
