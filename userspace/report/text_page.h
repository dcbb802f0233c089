// A page of text that is built up from paragraphs and titled tables, and the sections of the report
// that have files of their own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "report/text.h"
#include "report/text_table.h"

namespace weave::report {

using Row = std::vector<std::string>;
using Columns = std::vector<TextTable::Column>;

template <class T>
std::vector<T> concatenate(std::vector<T> first, const std::vector<T>& rest) {
  for (const T& item : rest) first.push_back(item);
  return first;
}

class TextPage {
 public:
  explicit TextPage(const TextOptions& options) : options_(options) {}

  std::string text;

  // From now on, tables are kept as cells and are not written into the text.
  void keep_sections() { sections_.resize(1); }
  std::vector<Section> take_sections();

  size_t width() const { return options_.width; }
  bool shows_all() const { return options_.top == 0; }
  bool is_thorough() const { return options_.is_thorough; }
  // Returns how many of `count` ranked items --top lets through.
  size_t shown_of(size_t count) const {
    return shows_all() ? count : std::min(count, options_.top);
  }

  // Wraps the text to the width of the page. It must be printable already.
  void paragraph(std::string_view sentences, std::string_view indent = "  ");

  // Adds nothing, not even the title, if there are no rows.
  void table(std::string_view title, Columns columns, std::vector<Row> rows);

  // Adds a table that has make_row(item) for each item.
  template <class Item, class MakeRow>
  void table(std::string_view title, Columns columns, const std::vector<Item>& items,
             MakeRow make_row) {
    table(title, std::move(columns), make_rows(items, items.size(), make_row));
  }

  // Adds a table of only as many items as --top lets through, and says how many more there are.
  template <class Item, class MakeRow>
  void ranking(std::string_view title, Columns columns, const std::vector<Item>& items,
               MakeRow make_row) {
    const size_t shown = shown_of(items.size());
    table(title, std::move(columns), make_rows(items, shown, make_row));
    note_hidden_rows(items.size() - shown);
  }

  void note_hidden_rows(size_t count);

 private:
  template <class Item, class MakeRow>
  static std::vector<Row> make_rows(const std::vector<Item>& items, size_t count,
                                    MakeRow make_row) {
    std::vector<Row> rows(count);
    for (size_t i = 0; i < count; ++i) rows[i] = make_row(items[i]);
    return rows;
  }

  TextOptions options_;
  std::vector<Section> sections_;
};

// These are in ending_text.cpp.
void add_windows(TextPage& page, const std::vector<analysis::InputWindow>& windows);
void add_ending(TextPage& page, const analysis::Ending& ending);
// These are in step_text.cpp.
void add_steps(TextPage& page, const analysis::Steps& steps);
void add_critical_path(TextPage& page, const analysis::Answers& answers);
// These are in idle_text.cpp, rank_text.cpp and owner_text.cpp.
void add_idle(TextPage& page, const analysis::Report& report);
void add_ranks(TextPage& page, const analysis::Report& report);
void add_owners(TextPage& page, const analysis::Report& report);

// Adds every section that is made from counters. This and the next are in counter_text.cpp.
void add_counters(TextPage& page, const analysis::Report& report);
// Adds one table of derived metrics, such as memory bandwidth and power.
void add_metrics(TextPage& page, std::string_view title,
                 const std::vector<catalog::Metric>& metrics);

}  // namespace weave::report
