// Tables and numbers for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weave::output {

class Table {
 public:
  enum Style {
    kNumber,  // Right-aligned.
    kText,
    kName,   // A C++ name, shortened so that the table fits.
    kProse,  // Whole, however wide.
  };
  struct Column {
    std::string title;
    Style style = kNumber;
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  // Cells may hold anything: they are made printable.
  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  std::string render(size_t width) const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

// $COLUMNS, else the width of the terminal on stdout, else 120.
size_t terminal_width();

std::string format_count(uint64_t count);   // 1,234,567
std::string format_duration(uint64_t ns);   // 1.23 ms
std::string format_quantity(double value);  // 1.235 G
std::string format_share(uint64_t part, uint64_t whole);

}  // namespace weave::output
