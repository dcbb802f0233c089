#include "import/csv_rows.h"

#include <algorithm>

namespace weave::importers {
namespace {

constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

bool is_blank(char c) { return c == ' ' || c == '\t'; }

std::string with_plain_spaces(std::string_view text) {
  std::string plain;
  for (size_t at = 0; (at = text.find(kNoBreakSpace)) != std::string_view::npos;) {
    plain.append(text.substr(0, at)).push_back(' ');
    text.remove_prefix(at + kNoBreakSpace.size());
  }
  return plain.append(text);
}

}  // namespace

std::string_view CsvRows::peek_line() const {
  // find_first_of() would call memchr() for every character.
  size_t size = 0;
  while (size < rest_.size() && rest_[size] != '\n' && rest_[size] != '\r') ++size;
  return rest_.substr(0, size);
}

std::string_view CsvRows::take_line_break() {
  const std::string_view line_break = rest_.substr(0, rest_.starts_with("\r\n") ? 2 : 1);
  rest_.remove_prefix(line_break.size());
  return line_break;
}

// A tab is no blank where it is the separator.
std::string_view CsvRows::after_blanks(std::string_view text) const {
  while (!text.empty() && is_blank(text[0]) && text[0] != separator_) text.remove_prefix(1);
  return text;
}

// Takes a whole plain cell from the line, or only the opening quote of a quoted one.
void CsvRows::start_cell(std::string_view& line) {
  line = after_blanks(line);
  is_in_quotes_ = line.starts_with('"');
  std::string_view cell = line.substr(0, is_in_quotes_ ? 0 : line.find(separator_));
  line.remove_prefix(is_in_quotes_ ? 1 : cell.size());
  while (!cell.empty() && is_blank(cell.back())) cell.remove_suffix(1);
  cells_.emplace_back(cell);
}

// Adds to the last cell, up to the separator after its closing quote, or to the end of the line.
void CsvRows::read_quoted(std::string_view& line) {
  while (is_in_quotes_ && !line.empty()) {
    const size_t quote = std::min(line.find('"'), line.size());
    cells_.back() += line.substr(0, quote);
    line.remove_prefix(quote);
    if (line.empty()) return;
    const std::string_view following = after_blanks(line.substr(1));
    if (following.empty() || following[0] == separator_) {
      is_in_quotes_ = false;
      line = following;
    } else {
      cells_.back() += '"';
      line.remove_prefix(line.starts_with("\"\"") ? 2 : 1);
    }
  }
}

void CsvRows::add_cells(std::string_view line) {
  if (!is_in_quotes_ && after_blanks(line).empty()) return;
  for (;; line.remove_prefix(1)) {
    if (!is_in_quotes_) start_cell(line);
    read_quoted(line);
    if (line.empty()) return;
  }
}

bool CsvRows::read_row() {
  cells_.clear();
  is_in_quotes_ = false;
  for (bool is_first = true; is_first || (is_in_quotes_ && !at_end()); is_first = false) {
    const std::string_view line = peek_line();
    rest_.remove_prefix(line.size());
    const std::string_view line_break = take_line_break();
    if (is_first) after_first_line_ = rest_;
    if (line.find(kNoBreakSpace) == std::string_view::npos) {
      add_cells(line);
    } else {
      add_cells(with_plain_spaces(line));
    }
    if (is_in_quotes_) cells_.back() += line_break;
    lacks_line_break_ = is_in_quotes_ || line_break.empty();
  }
  return !is_in_quotes_;
}

}  // namespace weave::importers
