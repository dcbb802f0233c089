// Splits CSV text into rows of cells. Profilers write CSV carelessly, so nothing is refused: a
// quote that neither ends its cell nor is doubled is ordinary text. Blanks around a cell are
// dropped.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weave::importers {

class CsvRows {
 public:
  // The text must outlive this object.
  explicit CsvRows(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }
  // The next line of the text, without its line break. It is not consumed.
  std::string_view peek_line() const;
  void set_separator(char separator) { separator_ = separator; }

  // Reads a row, which spans several lines if a quoted cell does. An empty line is a row of no
  // cells. Returns false if the text ends inside quotes.
  bool read_row();
  // Whether the row reached the end of the text without a line break.
  bool lacks_line_break() const { return lacks_line_break_; }
  // A stray quote makes a row of several lines. This gives back all of them but the first.
  void keep_only_first_line() { rest_ = after_first_line_; }
  const std::vector<std::string>& cells() const { return cells_; }
  void replace_cells(std::vector<std::string> cells) { cells_ = std::move(cells); }

 private:
  std::string_view take_line_break();
  std::string_view after_blanks(std::string_view text) const;
  void start_cell(std::string_view& line);
  void read_quoted(std::string_view& line);
  void add_cells(std::string_view line);

  char separator_ = ',';
  std::string_view rest_, after_first_line_;
  std::vector<std::string> cells_;
  bool is_in_quotes_ = false;
  bool lacks_line_break_ = false;
};

}  // namespace weave::importers
