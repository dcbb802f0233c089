#include "export/query_result.h"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "export/csv.h"
#include "report/json_value.h"
#include "report/text_table.h"

namespace weave::exporters {
namespace {

using report::Json;
using report::TextTable;
using tables::Value;
using Print = std::function<void(const std::string&)>;

// The text is aligned, and all formats are printed, this many rows at a time.
constexpr size_t kPageRows = 10'000;

std::string number_text(const Value& value) {
  return value.is<double>() ? fmt::format("{}", value.real()) : std::to_string(value.integer());
}

Json to_json(const Value& value) {
  if (value.is<int64_t>()) return value.integer();
  if (value.is<double>()) return value.real();
  return value.is_null() ? Json() : Json(value.text());
}

void print_json(tables::Query& query, const Print& print) {
  std::string text = "{\"rows\": [";
  std::vector<Value> row;
  for (size_t count = 0; query.next(row); ++count) {
    Json object = Json::object();
    for (size_t i = 0; i < row.size(); ++i) object.set(query.column_names()[i], to_json(row[i]));
    text += (count == 0 ? "\n  " : ",\n  ") + object.compact();
    if ((count + 1) % kPageRows == 0) print(std::exchange(text, ""));
  }
  print(text + "\n]}\n");
}

void print_csv(tables::Query& query, const Print& print) {
  std::string text;
  const auto add_line = [&](const std::vector<Value>& row) {
    // Readers skip an empty line, so a single empty cell needs quotes.
    if (row.size() == 1 && (row[0].is_null() || row[0].is<std::string_view>()) &&
        row[0].text().empty())
      text += "\"\"";
    for (const Value& value : row) {
      if (&value != row.data()) text += ',';
      if (value.is_null()) continue;
      text += value.is<std::string_view>() ? csv_cell(value.text()) : number_text(value);
    }
    text += '\n';
  };
  std::vector<Value> row(query.column_names().begin(), query.column_names().end());
  add_line(row);
  for (size_t count = 1; query.next(row); ++count) {
    add_line(row);
    if (count % kPageRows == 0) print(std::exchange(text, ""));
  }
  print(text);
}

// Some rows for a terminal. SQLite's columns have no types, so the values decide the alignment.
class Page {
 public:
  explicit Page(const std::vector<std::string>& names) {
    for (const std::string& name : names) columns_.push_back({.title = name});
  }

  size_t size() const { return rows_.size(); }

  void add(const std::vector<Value>& row) {
    constexpr size_t kLongText = 40;
    std::vector<std::string>& cells = rows_.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      if (!row[i].is<std::string_view>()) {
        cells.push_back(row[i].is_null() ? "NULL" : number_text(row[i]));
        continue;
      }
      cells.emplace_back(row[i].text());
      TextTable::Style& style = columns_[i].style;
      const bool has_long_text = style == TextTable::kName || cells.back().size() > kLongText;
      style = has_long_text ? TextTable::kName : TextTable::kProse;
    }
  }

  // Leaves the page empty.
  std::string render() {
    TextTable table(columns_);
    for (std::vector<std::string>& row : rows_) table.add(std::move(row));
    rows_.clear();
    return table.render(report::terminal_width());
  }

 private:
  std::vector<TextTable::Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

void print_text(tables::Query& query, const Print& print) {
  Page page(query.column_names());
  for (std::vector<Value> row; query.next(row); page.add(row)) {
    if (page.size() == kPageRows) print(page.render());
  }
  print(page.render());
}

}  // namespace

void print_rows(tables::Query& query, RowFormat format, const Print& print) {
  if (format == RowFormat::kJson) return print_json(query, print);
  if (format == RowFormat::kCsv) return print_csv(query, print);
  print_text(query, print);
}

}  // namespace weave::exporters
