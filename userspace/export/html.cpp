// Writes the report as one web page that works offline. The scripts in web/ draw everything from a
// block of compressed JSON, whose parts page_parts.h lists.
#include <absl/strings/escaping.h>
#include <zlib.h>

#include <algorithm>

#include "base/embed.h"
#include "base/error.h"
#include "base/spill_sorter.h"
#include "base/strings.h"
#include "export/chart_maker.h"
#include "export/files.h"
#include "export/page_parts.h"

WEAVE_EMBED(web_page, WEAVE_WEB "/report.html")
WEAVE_EMBED(uplot_style, WEAVE_WEB "/vendor/uPlot.min.css")
WEAVE_EMBED(flame_style, WEAVE_WEB "/vendor/d3-flamegraph.css")
WEAVE_EMBED(web_style, WEAVE_WEB "/report.css")
WEAVE_EMBED(uplot_script, WEAVE_WEB "/vendor/uPlot.iife.min.js")
WEAVE_EMBED(d3_script, WEAVE_WEB "/vendor/d3-selection.min.js")
WEAVE_EMBED(flame_script, WEAVE_WEB "/vendor/d3-flamegraph.min.js")
WEAVE_EMBED(web_scripts, WEAVE_SCRIPTS)

namespace weave::exporters {
namespace {

// These limits bound the size of the page, however large the recording is.
constexpr uint64_t kMaxSlices = 600'000;
constexpr size_t kMaxBins = 100'000;  // All the rows that need bins share these.
constexpr size_t kMinBinsInRow = 100, kMaxBinsInRow = 4000;
constexpr size_t kValuesInLine = 4000;

size_t rows_with_bins(const Chart& chart) {
  size_t count = 0;
  for (const Group& group : chart.groups) {
    for (const Lane& lane : group.lanes) {
      for (const Row& row : lane.rows) count += row.bins.empty() ? 0 : 1;
    }
  }
  return count;
}

// A coarse chart comes first, to count the slices at each time. The real one keeps as many as fit.
Chart make_chart(ChartMaker& maker, Interval extent, const Landmarks& landmarks) {
  Detail detail(extent, kMinBinsInRow);
  const size_t crowded_rows = std::max<size_t>(rows_with_bins(maker.make(detail)), 1);
  detail.keep_near(landmarks.times, kMaxSlices);
  detail.set_bins(std::clamp(kMaxBins / crowded_rows, kMinBinsInRow, kMaxBinsInRow));
  return maker.make(detail);
}

Json page_data(analysis::Analyses& analyses, const analysis::ReportOptions& options) {
  const timeline::Trace& trace = analyses.trace;
  SpillSorter<analysis::PathPiece> path;
  analyses.visit_critical_path = [&](const analysis::PathPiece& piece) { path.add(piece); };
  const analysis::Report report = analyses.report();
  analyses.visit_critical_path = nullptr;

  ChartMaker maker(analyses, report, ChartStyle::kPage, path.sorted());
  const Landmarks landmarks = find_landmarks(analyses, report, maker.gpus());
  Chart chart = make_chart(maker, analyses.selection.extent(), landmarks);
  add_line_panels(analyses, report, kValuesInLine, chart);

  // The tables take their names first, since those are of the largest things.
  PageNames names(analyses, chart);
  Json data = Json::object({{"sections", page_sections(report, names)}});
  data.set("timeline", page_timeline(trace, chart, names));
  data.set({{"names", names.finish()},
            {"summary", page_summary(trace, report, landmarks, maker.names())},
            {"heat_map",
             maker.gpus().is_sample() ? page_heat_map(analyses, report, maker.names()) : Json()},
            {"gpu_flame", page_flame(gpu_flame(trace, analyses.selection, analyses.gaps))},
            {"idle_flame", page_flame(idle_flame(trace, analyses.idle()))},
            {"command", export_command(options)},
            {"files", shell_words(options.inputs.files)}});
  return data;
}

// Base64 has no '<', so no name from the recording can close the element that holds the data.
std::string pack(const std::string& json) {
  uLongf size = compressBound(json.size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size,
               reinterpret_cast<const Bytef*>(json.data()), json.size()) != Z_OK)
    throw Error("there is not enough memory to compress the page");
  packed.resize(size);
  return absl::Base64Escape(packed);
}

void write_lines(NewFile& file, std::initializer_list<std::string_view> texts) {
  for (const std::string_view text : texts) {
    file.write(text);
    file.write("\n");
  }
}

}  // namespace

void write_html(analysis::Analyses& analyses, const analysis::ReportOptions& options,
                NewFile& file) {
  const std::string data = pack(page_data(analyses, options).compact());
  // web/report.html marks each place to fill in with a name between two '@'.
  for (std::string_view rest = web_page(); !rest.empty();) {
    file.write(take_until(rest, '@'));
    const std::string_view placeholder = take_until(rest, '@');
    if (placeholder == "styles") {
      write_lines(file, {uplot_style(), flame_style(), web_style()});
    } else if (placeholder == "data") {
      file.write(data);
    } else if (placeholder == "libraries") {
      write_lines(file, {uplot_script(), d3_script(), flame_script()});
    } else if (placeholder == "scripts") {
      file.write(web_scripts());
    }
  }
}

}  // namespace weave::exporters
