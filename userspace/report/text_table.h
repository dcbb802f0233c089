// A table with aligned columns, for a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "report/numbers.h"

namespace weave::report {

class TextTable {
 public:
  enum Style {
    kNumber,  // The cells are aligned on the right. Those of the other styles are on the left.
    kText,    // A very long cell loses its middle.
    kName,    // The cells are C++ names, which are shortened so that the table fits.
    kProse,   // The cells are printed whole, however wide they are.
  };
  struct Column {
    std::string title;
    Style style = kNumber;
  };

  explicit TextTable(std::vector<Column> columns);
  ~TextTable();

  // A cell may hold any bytes, because render() makes it printable.
  void add(std::vector<std::string> row);
  std::string render(size_t width) const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;  // The first row holds the titles.
};

// Returns $COLUMNS, or else the width of the terminal on stdout, or else 120.
size_t terminal_width();

}  // namespace weave::report
