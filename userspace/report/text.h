// What `report`, `report --diff` and `info` print for a person to read.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "analysis/diff.h"
#include "analysis/info.h"
#include "analysis/report.h"
#include "report/text_table.h"

namespace weave::report {

struct TextOptions {
  size_t width = 120;
  size_t top = 15;  // The most rows that a ranked table shows. 0 shows them all.
  // For a reader who can scroll and filter: the tables of idle time cover more GPUs and places,
  // keep their small rows, and add up.
  bool is_thorough = false;
};

// The text report in parts, for the web page to lay out. A section is a table, and the text that
// follows it. The first has only text.
struct Section {
  std::string title = {};
  std::vector<TextTable::Column> columns = {};
  std::vector<std::vector<std::string>> rows = {};  // The cells are whole, and may hold any bytes.
  std::string text = {};
};

// Returns all of the text report that follows its findings.
std::vector<Section> to_sections(const analysis::Report& report, const TextOptions& options);

std::string to_text(const analysis::Report& report, const TextOptions& options);
std::string to_text(const analysis::Diff& diff, const TextOptions& options);
std::string to_text(const analysis::Info& info, const TextOptions& options);

// Says in one sentence whether the job got slower.
std::string verdict_of(const analysis::Diff& diff);

}  // namespace weave::report
