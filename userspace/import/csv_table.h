// A CSV file with a header, as a tool writes it or as a spreadsheet saves it again.
//
// The separator is guessed, title rows above the header are skipped, and numbers may be written as
// any locale has them. A column is asked for by its key, which is its name in lower case without
// spaces or punctuation. Errors name the line.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "import/byte_source.h"
#include "import/csv_rows.h"

namespace weave::importers {

// One row cannot be read, and the others may be.
class BadRow : public Error {
 public:
  using Error::Error;
};

class CsvTable {
 public:
  // The header is the first row that has a column with one of these keys. Throws Error.
  CsvTable(const std::shared_ptr<ByteSource>& bytes,
           std::initializer_list<std::string_view> header_keys);
  ~CsvTable();

  static std::string key_of(std::string_view name);

  const std::string& path() const { return path_; }
  bool has(std::string_view key) const;
  // rocprofv3 quotes its header and separates with commas. Most spreadsheets do not do both.
  bool was_saved_again() const { return saved_again_; }

  // Moves to the next row, past blank rows and repeats of the header. Returns false at the end.
  // Throws BadRow if the row has the wrong number of cells, and can then be called again.
  bool next_row();
  size_t line() const { return line_; }
  // Whether the text ends inside the current row.
  bool is_in_last_line() const { return rows_.at_end() && rows_.lacks_line_break(); }
  // Why the file could not be unzipped to its end, or an empty string.
  const std::string& damage() const { return damage_; }

  // These read a cell of the current row. Its text is empty if there is no such column.
  std::string_view text(std::string_view key) const;
  // A label before the number is ignored, as in "Agent 4". Throws BadRow if the cell holds no
  // whole number, and Error if it holds one that has been rounded.
  uint64_t number(std::string_view key) const;
  uint64_t number_or(std::string_view key, uint64_t if_empty) const;
  double real(std::string_view key) const;

 private:
  void read_possible_header();
  bool read_around_name(std::string_view line);
  std::string describe_value(std::string_view key, std::string_view why) const;

  std::string path_;
  Mapping file_;
  std::string damage_;
  CsvRows rows_;
  char separator_ = ',';
  size_t line_ = 0;  // It counts rows, so a line break inside quotes adds nothing.
  std::vector<std::string> header_;
  std::map<std::string, size_t, std::less<>> columns_;
  bool saved_again_ = false;
};

}  // namespace weave::importers
