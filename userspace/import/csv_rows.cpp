#include "import/csv_rows.h"

#include <new>

namespace weave::importers {
namespace {

constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

std::string with_plain_spaces(std::string_view text) {
  std::string plain;
  for (size_t at = 0; (at = text.find(kNoBreakSpace)) != std::string_view::npos;) {
    plain.append(text.substr(0, at)).push_back(' ');
    text.remove_prefix(at + kNoBreakSpace.size());
  }
  return plain.append(text);
}

}  // namespace

CsvRows::CsvRows(std::string_view text) : rest_(text) {
  // Empty lines are reported too, so that the caller can count them.
  csv_init(&parser_, CSV_REPALL_NL);
  // libcsv grows its buffer by fixed steps, and a quote that is never closed makes one huge cell.
  constexpr size_t kBufferStep = 1 << 20;
  csv_set_blk_size(&parser_, kBufferStep);
}

CsvRows::~CsvRows() { csv_free(&parser_); }

void CsvRows::set_separator(char separator) {
  csv_set_delim(&parser_, static_cast<unsigned char>(separator));
}

std::string_view CsvRows::peek_line() const {
  // find_first_of() would call memchr() for every character.
  size_t size = 0;
  while (size < rest_.size() && rest_[size] != '\n' && rest_[size] != '\r') ++size;
  return rest_.substr(0, size);
}

void CsvRows::on_cell(void* data, size_t size, void* self) {
  static_cast<CsvRows*>(self)->cells_.emplace_back(static_cast<const char*>(data), size);
}

void CsvRows::on_row_end(int /*terminator*/, void* self) {
  static_cast<CsvRows*>(self)->row_ended_ = true;
}

void CsvRows::parse(std::string_view text) {
  // Outside its strict mode, libcsv stops early only when it runs out of memory.
  if (csv_parse(&parser_, text.data(), text.size(), on_cell, on_row_end, this) != text.size())
    throw std::bad_alloc();
}

// libcsv pushes rows at its caller, while ours pull them. So it is given one line at a time.
bool CsvRows::read_row() {
  cells_.clear();
  row_ended_ = false;
  after_first_line_ = rest_.substr(peek_line().size());
  if (after_first_line_.starts_with('\r')) after_first_line_.remove_prefix(1);
  if (after_first_line_.starts_with('\n')) after_first_line_.remove_prefix(1);
  while (!row_ended_ && !rest_.empty()) {
    const std::string_view line = rest_.substr(0, peek_line().size() + 1);
    rest_.remove_prefix(line.size());
    if (line.find(kNoBreakSpace) == std::string_view::npos) {
      parse(line);
    } else {
      parse(with_plain_spaces(line));
    }
    if (row_ended_ && line.ends_with('\r') && rest_.starts_with('\n')) rest_.remove_prefix(1);
  }
  // The last line may lack its line break. One more ends the row, unless a quote is still open.
  lacks_line_break_ = !row_ended_;
  if (!row_ended_) parse("\n");
  if (row_ended_) return true;
  csv_fini(&parser_, on_cell, nullptr, this);
  return false;
}

}  // namespace weave::importers
