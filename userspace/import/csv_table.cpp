#include "import/csv_table.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/strings.h"
#include "base/text.h"

namespace weave::importers {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Any byte outside ASCII is taken for part of a locale's own space or apostrophe.
bool is_group_separator(char c) {
  return c == ',' || c == '.' || c == ' ' || c == '\'' || static_cast<unsigned char>(c) >= 0x80;
}

// Reads a whole number whose digits are grouped in threes, as in "1,234,567" or "1.234.567". It may
// have a fraction of zeros, as in "12.00". A last group of "000" is taken for thousands, unless the
// first group is too long for the number to be grouped at all.
std::optional<uint64_t> parse_grouped(std::string_view text) {
  std::vector<std::string> groups;
  for (size_t at = 0; at < text.size(); ++at) {
    if (is_digit(text[at])) {
      if (at == 0 || !is_digit(text[at - 1])) groups.emplace_back();
      groups.back() += text[at];
    } else if (at == 0 || !is_group_separator(text[at])) {
      return std::nullopt;
    }
  }
  const bool has_zero_fraction = groups.size() > 1 &&
                                 groups.back().find_first_not_of('0') == std::string::npos &&
                                 (groups.back().size() != 3 || groups[0].size() > 3);
  if (has_zero_fraction) groups.pop_back();
  for (size_t i = 1; i < groups.size(); ++i) {
    if (groups[i].size() != 3 || groups[0].size() > 3) return std::nullopt;
  }
  return to_number(join(groups, ""));
}

// A number such as "1.5E+3".
struct Scientific {
  std::string_view mantissa;
  uint64_t exponent;

  static std::optional<Scientific> parse(std::string_view text) {
    const size_t e = text.find_first_of("eE");
    if (e == std::string_view::npos || e == 0) return std::nullopt;
    std::string_view after = text.substr(e + 1);
    if (after.starts_with('+')) after.remove_prefix(1);
    const std::optional<uint64_t> exponent = to_number(after);
    if (!exponent) return std::nullopt;
    return Scientific{text.substr(0, e), *exponent};
  }

  // The value is exact only if the mantissa spells out every digit down to the units.
  std::optional<uint64_t> exact_value() const {
    std::string digits(mantissa);
    const bool has_point = digits.size() > 1 && !is_digit(digits[1]);
    if (has_point) digits.erase(1, 1);
    while (digits.size() > exponent + 1 && digits.ends_with('0')) digits.pop_back();
    return digits.size() == exponent + 1 ? to_number(digits) : std::nullopt;
  }
};

// Removes what keeps a spreadsheet from taking a cell for a number, as in ="12" and '12, and also a
// plus sign or a label.
std::string_view bare_number(std::string_view cell) {
  if (cell.starts_with("=\"") && cell.ends_with('"')) cell = cell.substr(2, cell.size() - 3);
  if (cell.starts_with('\'') || cell.starts_with('+')) cell.remove_prefix(1);
  if (!cell.empty() && isalpha(static_cast<unsigned char>(cell[0])) != 0)
    cell.remove_prefix(cell.rfind(' ') + 1);
  return cell;
}

// Removes byte order marks, and the Ctrl-Z with which DOS ends a file.
std::string_view without_marks(std::string_view text) {
  text = without_byte_order_marks(text);
  if (text.ends_with('\x1a')) text.remove_suffix(1);
  return text;
}

// The separator is whichever candidate the line has most of.
char guess_separator(std::string_view line) {
  char best = ',';
  for (const char candidate : {';', '\t', '|'}) {
    if (std::count(line.begin(), line.end(), candidate) >
        std::count(line.begin(), line.end(), best))
      best = candidate;
  }
  return best;
}

// A quote that is never closed seems to end at a quote of a later row, which it then holds.
bool has_swallowed_row(const std::string& cell) {
  const size_t line_break = std::min(cell.find('\n'), cell.find('\r'));
  return cell.find('"', line_break) != std::string::npos;
}

// The number of cells up to the last that is not blank.
size_t filled_width(const std::vector<std::string>& row) {
  size_t width = row.size();
  while (width > 0 && trim(row[width - 1]).empty()) --width;
  return width;
}

}  // namespace

std::string CsvTable::key_of(std::string_view name) {
  std::string key;
  for (const char c : name) {
    if (isalnum(static_cast<unsigned char>(c)) != 0) key += static_cast<char>(tolower(c));
  }
  return key;
}

CsvTable::CsvTable(const std::shared_ptr<ByteSource>& bytes,
                   std::initializer_list<std::string_view> header_keys)
    : path_(bytes->name()),
      file_(as_text(bytes)->map()),
      damage_(bytes->damage()),
      rows_(without_marks(chars_of(file_))) {
  constexpr size_t kMaxTitleRows = 50;
  while (!rows_.at_end() && line_ < kMaxTitleRows) {
    read_possible_header();
    for (const std::string_view key : header_keys) {
      if (has(key)) return;
    }
  }
  throw Error("{} has no header row that we know", path_);
}

CsvTable::~CsvTable() = default;

void CsvTable::read_possible_header() {
  const std::string_view line = rows_.peek_line();
  separator_ = guess_separator(line);
  saved_again_ = !line.starts_with('"') || separator_ != ',';
  rows_.set_separator(separator_);
  rows_.read_row();
  ++line_;
  header_ = rows_.cells();
  columns_.clear();
  for (size_t i = 0; i < header_.size(); ++i) columns_.try_emplace(key_of(header_[i]), i);
}

bool CsvTable::has(std::string_view key) const { return columns_.contains(key); }

// rocprofv3 does not escape the quotes in a name. No other cell has a comma, so those are counted
// off from both ends of the line, and the name is what remains.
bool CsvTable::read_around_name(std::string_view line) {
  const auto name = columns_.find(has("kernelname") ? "kernelname" : "function");
  if (saved_again_ || name == columns_.end()) return false;
  const auto unquoted = [](std::string_view cell) {
    const bool is_quoted = cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"');
    return std::string(is_quoted ? cell.substr(1, cell.size() - 2) : cell);
  };
  std::vector<std::string> cells(header_.size());
  for (size_t i = 0; i < name->second; ++i) cells[i] = unquoted(take_until(line, ','));
  for (size_t i = cells.size() - 1; i > name->second; --i) {
    const size_t comma = line.rfind(',');
    if (comma == std::string_view::npos) return false;
    cells[i] = unquoted(line.substr(comma + 1));
    line = line.substr(0, comma);
  }
  cells[name->second] = unquoted(line);
  if (cells[name->second].size() == line.size()) return false;
  rows_.replace_cells(std::move(cells));
  return true;
}

bool CsvTable::next_row() {
  while (!rows_.at_end()) {
    ++line_;
    const std::string_view line = rows_.peek_line();
    if (!rows_.read_row() || std::ranges::any_of(rows_.cells(), has_swallowed_row)) {
      rows_.keep_only_first_line();
      if (read_around_name(line)) return true;
      throw BadRow("{}, line {}: a quote is never closed", path_, line_);
    }
    const std::vector<std::string>& cells = rows_.cells();
    if (filled_width(cells) == 0 || cells == header_) continue;
    // Spreadsheets add and drop blank cells at the end of a row, so those do not count.
    if (cells.size() >= filled_width(header_) && filled_width(cells) <= header_.size()) return true;
    rows_.keep_only_first_line();
    if (read_around_name(line)) return true;
    throw BadRow("{}, line {}: {} values under {} columns", path_, line_, cells.size(),
                 filled_width(header_));
  }
  return false;
}

std::string_view CsvTable::text(std::string_view key) const {
  const auto column = columns_.find(key);
  if (column == columns_.end() || column->second >= rows_.cells().size()) return "";
  return trim(rows_.cells()[column->second]);
}

std::string CsvTable::describe_value(std::string_view key, std::string_view why) const {
  constexpr size_t kShownLength = 40;
  if (!has(key)) throw Error("{} has no column '{}'", path_, key);
  return fmt::format("{}, line {}: {} is '{}', {}", path_, line_,
                     trim(header_[columns_.find(key)->second]),
                     elide(printable(text(key)), kShownLength), why);
}

uint64_t CsvTable::number(std::string_view key) const {
  const std::string_view cell = text(key);
  if (const auto plain = to_number(cell)) return *plain;
  const std::string_view bare = bare_number(cell);
  if (const auto grouped = parse_grouped(bare)) return *grouped;
  const std::optional<Scientific> scientific = Scientific::parse(bare);
  if (!scientific) throw BadRow("{}", describe_value(key, "which is not a whole number"));
  if (const auto exact = scientific->exact_value()) return *exact;
  throw Error(
      "{}",
      describe_value(
          key, "which has been rounded, as spreadsheets do. Use the file that rocprofv3 wrote."));
}

uint64_t CsvTable::number_or(std::string_view key, uint64_t if_empty) const {
  return text(key).empty() ? if_empty : number(key);
}

double CsvTable::real(std::string_view key) const {
  std::string cell(text(key));
  std::erase_if(cell, [](char c) { return c != ',' && c != '.' && is_group_separator(c); });
  // If there is both a point and a comma, the first is between thousands. Locales that write a
  // decimal comma separate their cells with something else.
  const size_t point = cell.find('.'), comma = cell.find(',');
  const bool has_both = point != std::string::npos && comma != std::string::npos;
  if (has_both) std::erase(cell, point < comma ? '.' : ',');
  if (has_both || separator_ != ',') std::replace(cell.begin(), cell.end(), ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error != std::errc() || end != cell.data() + cell.size() || !std::isfinite(value))
    throw BadRow("{}", describe_value(key, "which is not a number"));
  return value;
}

}  // namespace weave::importers
