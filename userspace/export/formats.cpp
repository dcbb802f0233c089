// The table of export formats. To add a format, write it in a file of its own, declare its function
// in export/files.h, and add a row to kFormats.
#include "export/formats.h"

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "base/progress.h"
#include "base/strings.h"
#include "export/files.h"
#include "import/import.h"

namespace weave::exporters {
namespace {

struct Request {
  analysis::Analyses& analyses;
  const analysis::ReportOptions& options;
  NewFile& file;
  bool idle;
  Warnings& warnings;
};

struct ExportFormat {
  std::string_view ending;
  void (*write)(const Request&);
  // The user is given `size_warning` if the file has more than `warn_above_bytes`.
  uint64_t warn_above_bytes = UINT64_MAX;
  const char* size_warning = nullptr;
};

// Adapts a writer that has no options and gives no warnings.
template <void (*Write)(analysis::Analyses&, NewFile&)>
void plain(const Request& request) {
  Write(request.analyses, request.file);
}

void export_html(const Request& request) {
  write_html(request.analyses, request.options, request.file);
}

void export_folded(const Request& request) {
  analysis::Analyses& analyses = request.analyses;
  const analysis::Flame flame = request.idle
                                    ? idle_flame(analyses.trace, analyses.idle())
                                    : gpu_flame(analyses.trace, analyses.selection, analyses.gaps);
  if (flame.empty()) {
    request.warnings.push_back(
        fmt::format("there is no GPU {} to show", request.idle ? "idle time" : "work"));
  }
  write_folded(flame, request.file);
}

void export_csv(const Request& request) {
  constexpr uint64_t kSpreadsheetRows = 1'048'575;  // Excel's limit, less the header.
  if (write_csv(request.analyses, request.file) > kSpreadsheetRows) {
    request.warnings.emplace_back(
        "this has more rows than a spreadsheet takes. Narrow it with --time or --range.");
  }
}

constexpr ExportFormat kFormats[] = {
    {.ending = ".pftrace",
     .write = plain<write_perfetto>,
     .warn_above_bytes = 1'000'000'000,
     .size_warning =
         "a browser may not open a trace this large. Narrow it with --time, --pid or --gpu."},
    {.ending = ".html", .write = export_html},
    {.ending = ".svg", .write = plain<write_svg>},
    {.ending = ".png", .write = plain<write_png>},
    {.ending = ".folded", .write = export_folded},
    {.ending = ".csv", .write = export_csv},
    {.ending = ".sqlite", .write = plain<write_sqlite>},
};

const ExportFormat& format_of(const std::string& path) {
  for (const ExportFormat& format : kFormats) {
    if (path.ends_with(format.ending)) return format;
  }
  throw Error("'{}' ends in none of {}", path, join(format_endings(), " "));
}

}  // namespace

std::vector<std::string> format_endings() {
  std::vector<std::string> endings;
  for (const ExportFormat& format : kFormats) endings.emplace_back(format.ending);
  return endings;
}

void check_ending(const std::string& path) { format_of(path); }

Warnings export_file(const analysis::ReportOptions& options, const std::string& path, bool idle) {
  const ExportFormat& format = format_of(path);
  // The file is opened first, so that a bad path is reported before a long read.
  NewFile file(path);
  Warnings warnings;
  {
    // Progress has a thread, which must be gone before commit() can hold signals back.
    const Progress progress;
    const timeline::Trace trace = importers::open_trace(options.inputs);
    analysis::Analyses analyses(trace, options);
    warnings = trace.warnings;
    format.write({.analyses = analyses,
                  .options = options,
                  .file = file,
                  .idle = idle || path.ends_with(".idle.folded"),
                  .warnings = warnings});
  }
  file.commit();
  if (std::filesystem::file_size(path) > format.warn_above_bytes)
    warnings.emplace_back(format.size_warning);
  return warnings;
}

}  // namespace weave::exporters
