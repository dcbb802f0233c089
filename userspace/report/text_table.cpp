#include "report/text_table.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/text.h"
#include "symbols/distinct_names.h"

namespace weave::report {
namespace {

constexpr size_t kGutter = 2;
constexpr size_t kMinNameWidth = 20;
constexpr size_t kMaxTextWidth = 60;
constexpr size_t kDefaultTerminalWidth = 120;

std::vector<std::string> shape(std::vector<std::string> column, TextTable::Style style,
                               size_t name_width) {
  if (style == TextTable::kName) return symbols::shorten_distinctly(column, name_width);
  if (style == TextTable::kText)
    return symbols::shorten_distinctly(column, kMaxTextWidth, symbols::shorten_text);
  for (std::string& cell : column) cell = printable(cell);
  return column;
}

}  // namespace

TextTable::TextTable(std::vector<Column> columns) : columns_(std::move(columns)), rows_(1) {
  for (const Column& column : columns_) rows_[0].push_back(column.title);
}

TextTable::~TextTable() = default;

void TextTable::add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }

std::string TextTable::render(size_t width) const {
  std::vector<std::vector<std::string>> cells = rows_;
  std::vector<size_t> widths(columns_.size());
  const auto shape_column = [&](size_t i, size_t name_width) {
    std::vector<std::string> column(cells.size());
    for (size_t row = 0; row < cells.size(); ++row) column[row] = std::move(cells[row][i]);
    column = shape(std::move(column), columns_[i].style, name_width);
    for (size_t row = 0; row < cells.size(); ++row) {
      widths[i] = std::max(widths[i], columns(column[row]));
      cells[row][i] = std::move(column[row]);
    }
  };

  // The other columns take the width that they need, and the columns of names share what is left.
  size_t used = kGutter * columns_.size();
  std::vector<size_t> name_columns;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].style == kName) {
      name_columns.push_back(i);
    } else {
      shape_column(i, 0);
      used += widths[i];
    }
  }
  const size_t left = width - std::min(width, used);
  for (const size_t i : name_columns)
    shape_column(i, std::max(kMinNameWidth, left / name_columns.size()));

  std::string text;
  for (const std::vector<std::string>& row : cells) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - columns(row[i]), ' ');
      text.append(kGutter, ' ');
      text += columns_[i].style == kNumber ? padding + row[i] : row[i] + padding;
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

size_t terminal_width() {
  if (const char* variable = getenv("COLUMNS")) {
    if (const size_t width = strtoul(variable, nullptr, 10)) return width;
  }
  winsize size{};
  const bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return is_known ? size.ws_col : kDefaultTerminalWidth;
}

}  // namespace weave::report
