#include "timeline/csv_table.h"

#include "base/text.h"

namespace weave::timeline {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// "1,234,567" in any locale, or "12.00"; nothing for anything else.
std::optional<uint64_t> grouped_number(std::string_view text) {
  Words groups;
  for (size_t at = 0; at < text.size(); ++at) {
    if (is_digit(text[at])) {
      (at == 0 || !is_digit(text[at - 1]) ? groups.emplace_back() : groups.back()) += text[at];
    } else if (at == 0 || (std::string_view(",. '").find(text[at]) == std::string_view::npos &&
                           (text[at] & 0x80) == 0)) {
      return std::nullopt;
    }
  }
  const bool zero_fraction = groups.size() > 1 &&
                             groups.back().find_first_not_of('0') == std::string::npos &&
                             (groups.back().size() != 3 || groups[0].size() > 3);
  if (zero_fraction) groups.pop_back();
  for (size_t i = 1; i < groups.size(); ++i) {
    if (groups[i].size() != 3 || groups[0].size() > 3) return std::nullopt;
  }
  return to_number(join(groups, ""));
}

}  // namespace

std::string CsvTable::key_of(std::string_view name) {
  std::string key;
  for (const char c : name) {
    if (isalnum(static_cast<unsigned char>(c)) != 0) key += static_cast<char>(tolower(c));
  }
  return key;
}

CsvTable::CsvTable(std::string path, std::initializer_list<std::string_view> keys)
    : path_(std::move(path)), file_(path_), rest_(file_.text()) {
  constexpr size_t kMostTitleRows = 50;
  while (!rest_.empty() && line_ < kMostTitleRows) {
    const std::string_view line = rest_.substr(0, rest_.find_first_of("\r\n"));
    separator_ = std::ranges::max(std::string_view(",;\t|"), {},
                                  [&](char c) { return std::ranges::count(line, c); });
    saved_again_ = !line.starts_with('"') || separator_ != ',';
    read_row();
    header_ = cells_;
    for (size_t i = 0; i < header_.size(); ++i) columns_.try_emplace(key_of(header_[i]), i);
    if (std::ranges::any_of(keys, [&](std::string_view key) { return has(key); })) return;
    columns_.clear();
  }
  throw Error("{} has no header row that we know", path_);
}

// False if it ends inside quotes.
bool CsvTable::read_row() {
  ++line_;
  cells_.assign(1, "");
  bool quoted = false;
  size_t at = 0;
  for (; at < rest_.size(); ++at) {
    const char c = rest_[at];
    if (c == '"' && quoted && rest_.substr(at + 1).starts_with('"')) {
      cells_.back() += rest_[++at];
    } else if (c == '"' && (quoted || trim(cells_.back()).empty())) {
      quoted = !quoted;
    } else if (!quoted && c == separator_) {
      cells_.emplace_back();
    } else if (!quoted && (c == '\n' || c == '\r')) {
      break;
    } else if (c == '\xc2' && rest_.substr(at + 1).starts_with('\xa0')) {
      cells_.back() += ' ';  // A no-break space.
      ++at;
    } else {
      cells_.back() += c;
    }
  }
  rest_.remove_prefix(std::min(rest_.size(), at + (rest_.substr(at).starts_with("\r\n") ? 2 : 1)));
  return !quoted;
}

bool CsvTable::next() {
  while (!rest_.empty()) {
    if (!read_row())
      throw Error("{}, line {}: a quote is never closed; the file may be cut off", path_, line_);
    const auto filled = [](const std::string& cell) { return !trim(cell).empty(); };
    if (std::ranges::none_of(cells_, filled) || cells_ == header_) continue;
    const auto used = [&](const Words& row) {
      return static_cast<size_t>(std::find_if(row.rbegin(), row.rend(), filled).base() -
                                 row.begin());
    };
    if (cells_.size() >= used(header_) && used(cells_) <= header_.size()) return true;
    throw Error("{}, line {}: {} values under {} columns; the file may be cut off", path_, line_,
                cells_.size(), used(header_));
  }
  return false;
}

std::string_view CsvTable::text(std::string_view column) const {
  const auto found = columns_.find(column);
  return found == columns_.end() || found->second >= cells_.size() ? ""
                                                                   : trim(cells_[found->second]);
}

Error CsvTable::bad_value(std::string_view column, std::string_view why) const {
  if (!has(column)) return Error("{} has no column '{}'", path_, column);
  return Error("{}, line {}: {} is '{}', {}", path_, line_,
               trim(header_[columns_.find(column)->second]), elide(printable(text(column)), 40),
               why);
}

uint64_t CsvTable::number(std::string_view column) const {
  std::string_view cell = text(column);
  if (const auto plain = to_number(cell)) return *plain;
  if (cell.starts_with("=\"") && cell.ends_with('"')) cell = cell.substr(2, cell.size() - 3);
  if (cell.starts_with('\'') || cell.starts_with('+')) cell.remove_prefix(1);
  if (!cell.empty() && isalpha(static_cast<unsigned char>(cell[0])) != 0)
    cell.remove_prefix(cell.rfind(' ') + 1);
  if (const auto grouped = grouped_number(cell)) return *grouped;

  // In exponent form, it is whole only if every digit is there.
  const size_t e = cell.find_first_of("eE");
  const auto power =
      e == std::string_view::npos
          ? std::nullopt
          : to_number(cell.substr(e + (cell.substr(e + 1).starts_with('+') ? 2 : 1)));
  if (!power || e == 0) throw bad_value(column, "which is not a whole number");
  std::string digits(cell.substr(0, e));
  if (digits.size() > 1 && !is_digit(digits[1])) digits.erase(1, 1);
  while (digits.size() > *power + 1 && digits.ends_with('0')) digits.pop_back();
  if (const auto whole = to_number(digits); whole && digits.size() == *power + 1) return *whole;
  throw bad_value(column,
                  "which has been rounded, as spreadsheets do. Use the file that rocprofv3 wrote.");
}

uint64_t CsvTable::number_or(std::string_view column, uint64_t otherwise) const {
  return text(column).empty() ? otherwise : number(column);
}

double CsvTable::real(std::string_view column) const {
  std::string cell(text(column));
  if (separator_ != ',' && cell.find('.') == std::string::npos)
    std::ranges::replace(cell, ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error != std::errc() || end != cell.data() + cell.size())
    throw bad_value(column, "which is not a number");
  return value;
}

}  // namespace weave::timeline
