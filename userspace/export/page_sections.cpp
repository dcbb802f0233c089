// Writes the text report's sections as JSON, so that the page has whatever that report has.
#include "export/page_parts.h"
#include "report/text.h"
#include "symbols/distinct_names.h"

namespace weave::exporters {
namespace {

using report::Section;
using report::TextTable;

// The page is so wide that no paragraph wraps and few names are shortened. The browser does both.
constexpr report::TextOptions kOptions = {.width = 3000, .top = 500, .is_thorough = true};
constexpr size_t kMaxCellWidth = 300;

// Returns the name on the timeline that the cell stands for, or 0. The cell may have more after the
// name, as in "load (data.py:8) > read" or "to_device (4 MB pageable)".
uint32_t name_in(std::string_view cell, PageNames& names) {
  const std::string_view place = cell.substr(0, cell.find(" > "));
  for (const std::string_view text : {cell, place, place.substr(0, place.rfind(" ("))}) {
    if (const uint32_t name = names.find_label(text)) return name;
  }
  return 0;
}

// A row is its cells, and then the name to whose runs it leads.
Json rows_json(const Section& section, PageNames& names) {
  std::vector<Json> rows(section.rows.size());
  for (Json& row : rows) row = Json::array();
  for (size_t column = 0; column < section.columns.size(); ++column) {
    std::vector<std::string> cells(rows.size());
    for (size_t row = 0; row < rows.size(); ++row) cells[row] = section.rows[row][column];
    const bool has_names = section.columns[column].style == TextTable::kName;
    cells = symbols::shorten_distinctly(cells, kMaxCellWidth,
                                        has_names ? symbols::shorten : symbols::shorten_text);
    for (size_t row = 0; row < rows.size(); ++row) rows[row].push_back(cells[row]);
  }
  Json json = Json::array();
  for (size_t row = 0; row < rows.size(); ++row) {
    rows[row].push_back(name_in(section.rows[row].back(), names));
    json.push_back(std::move(rows[row]));
  }
  return json;
}

Json column_json(const TextTable::Column& column) {
  return Json::object({{"title", column.title}, {"is_number", column.style == TextTable::kNumber}});
}

}  // namespace

Json page_sections(const analysis::Report& report, PageNames& names) {
  return Json::array_of(report::to_sections(report, kOptions), [&](const Section& section) {
    return Json::object({{"title", section.title},
                         {"columns", Json::array_of(section.columns, column_json)},
                         {"rows", rows_json(section, names)},
                         {"text", section.text}});
  });
}

}  // namespace weave::exporters
