#pragma once

#include <map>

#include "base/error.h"
#include "base/words.h"
#include "timeline/unpacked_text.h"

namespace weave::timeline {

// A CSV file as a tool writes it or a spreadsheet saves it again. Columns go by their names,
// whatever their case, spaces and underscores. Errors name the line.
class CsvTable {
 public:
  // The header is the first row that has one of `keys`.
  CsvTable(std::string path, std::initializer_list<std::string_view> keys);

  static std::string key_of(std::string_view name);

  bool has(std::string_view column) const { return columns_.contains(column); }
  // rocprofv3 quotes its header, and most spreadsheets do not.
  bool was_saved_again() const { return saved_again_; }

  bool next();
  // By key_of() the name. Empty if there is no such column.
  std::string_view text(std::string_view column) const;
  // Also from "Agent 4". Throws Error if it is no whole number, or has been rounded.
  uint64_t number(std::string_view column) const;
  uint64_t number_or(std::string_view column, uint64_t otherwise) const;
  double real(std::string_view column) const;

 private:
  bool read_row();
  Error bad_value(std::string_view column, std::string_view why) const;

  std::string path_;
  UnpackedText file_;
  std::string_view rest_;
  char separator_ = ',';
  size_t line_ = 0;
  Words cells_, header_;
  std::map<std::string, size_t, std::less<>> columns_;
  bool saved_again_ = false;
};

}  // namespace weave::timeline
