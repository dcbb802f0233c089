// The parts of the JSON from which the page's scripts draw everything. Each function has a file of
// its name, and html.cpp puts them together. In all of them, a time is in ns from the start of the
// recording, as --time counts it.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/analyses.h"
#include "analysis/flames.h"
#include "export/chart.h"
#include "export/landmarks.h"
#include "export/page_names.h"
#include "export/task_names.h"
#include "report/json_value.h"

namespace weave::exporters {

using report::Json;

inline std::string css_colour(Colour colour) { return fmt::format("#{:06x}", colour); }

inline int64_t page_time(const timeline::Trace& trace, uint64_t time) {
  return static_cast<int64_t>(time - trace.extent.start);
}

// The groups of lanes, the panels of lines, and their colours.
Json page_timeline(const timeline::Trace& trace, const Chart& chart, PageNames& names);
const char* key_of(LaneKind kind);

// The findings and the advice, the steps, and the longest gaps.
Json page_summary(const timeline::Trace& trace, const analysis::Report& report,
                  const Landmarks& landmarks, const TaskNames& task_names);

// The text report's own sections.
Json page_sections(const analysis::Report& report, PageNames& names);

// Each GPU's busy time in each step.
Json page_heat_map(const analysis::Analyses& analyses, const analysis::Report& report,
                   const TaskNames& task_names);

Json page_flame(const analysis::Flame& flame);

// The start of a shell command that exports with the same options, apart from the inputs and
// --time.
std::string export_command(const analysis::ReportOptions& options);
// Returns the words as a shell must be given them, each with a space before it.
std::string shell_words(const std::vector<std::string>& words);

}  // namespace weave::exporters
