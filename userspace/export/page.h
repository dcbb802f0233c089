// A text report, as a list of tables.
#pragma once

#include <algorithm>

#include "base/text.h"
#include "export/table.h"
#include "export/text.h"

namespace weave::output {

using Row = std::vector<std::string>;
using Columns = std::vector<Table::Column>;

class Page {
 public:
  explicit Page(const TextOptions& options) : options_(options) {}

  std::string text;

  size_t width() const { return options_.width; }
  bool shows_all() const { return options_.top == 0; }
  size_t shown_of(size_t count) const {
    return shows_all() ? count : std::min(count, options_.top);
  }

  // Printable text, wrapped to the width.
  void prose(std::string_view words, std::string_view indent = "  ") {
    std::string line(indent);
    for (const std::string& word : split(words, " ")) {
      if (line.size() > indent.size() + 2 && columns(line) + columns(word) >= options_.width)
        text += std::exchange(line, std::string(indent) + " ") + "\n";
      line += (line.size() == indent.size() ? "" : " ") + word;
    }
    text += line + "\n";
  }

  // Nothing if there are no items.
  template <class Item, class MakeRow>
  void table(std::string_view title, Columns columns, const std::vector<Item>& items,
             MakeRow make_row, size_t limit = 0) {
    if (items.empty()) return;
    const size_t shown = limit == 0 ? items.size() : std::min(limit, items.size());
    Table table(std::move(columns));
    for (const Item& item : std::span(items).first(shown)) table.add(make_row(item));
    text += fmt::format("\n{}\n{}", printable(title), table.render(options_.width));
    if (shown < items.size())
      text += fmt::format("  and {} more (--top 0 shows all)\n", items.size() - shown);
  }

  template <class Item, class MakeRow>
  void ranking(std::string_view title, Columns columns, const std::vector<Item>& items,
               MakeRow make_row) {
    table(title, std::move(columns), items, make_row, options_.top);
  }

 private:
  const TextOptions& options_;
};

// Why each device was idle, and which rank the others waited for.
void add_idle(Page& page, const analysis::Report& report);

std::string format_amount(double value, const std::string& unit);
void add_metrics(Page& page, std::string_view title, const std::vector<sources::Metric>& metrics);
// The uncore's metrics, and what of them fell in each kernel and range.
void add_usage(Page& page, const analysis::Report& report);

// The network, disk, system and process sections.
void add_host(Page& page, const analysis::Report& report);
// Whether those show this series, or it is of their kind and did not change.
bool is_left_to_host(const analysis::Counter& counter);

}  // namespace weave::output
