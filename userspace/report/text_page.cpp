#include "report/text_page.h"

#include <fmt/core.h>

#include "base/strings.h"
#include "base/text.h"

namespace weave::report {

void TextPage::paragraph(std::string_view sentences, std::string_view indent) {
  // Every line after the first is indented by two more columns.
  constexpr size_t kHangingIndent = 2;
  std::string line(indent);
  for (const std::string& word : split(sentences, " ")) {
    const bool has_words = line.size() > indent.size() + kHangingIndent;
    if (has_words && columns(line) + columns(word) >= options_.width) {
      text += line + "\n";
      line = std::string(indent) + std::string(kHangingIndent, ' ');
    } else if (line.size() > indent.size()) {
      line += ' ';
    }
    line += word;
  }
  text += line + "\n";
}

void TextPage::table(std::string_view title, Columns columns, std::vector<Row> rows) {
  if (rows.empty()) return;
  if (!sections_.empty()) {
    sections_.back().text = std::exchange(text, "");
    sections_.push_back(
        {.title = printable(title), .columns = std::move(columns), .rows = std::move(rows)});
    return;
  }
  TextTable table(std::move(columns));
  for (Row& row : rows) table.add(std::move(row));
  text += fmt::format("\n{}\n{}", printable(title), table.render(options_.width));
}

std::vector<Section> TextPage::take_sections() {
  sections_.back().text = std::exchange(text, "");
  return std::move(sections_);
}

void TextPage::note_hidden_rows(size_t count) {
  if (count > 0) text += fmt::format("  and {} more (--top 0 shows all)\n", count);
}

}  // namespace weave::report
