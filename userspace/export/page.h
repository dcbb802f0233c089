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

// The network, disk, system and process sections.
void add_host(Page& page, const analysis::Report& report);
// Whether those show this series, or it is of their kind and did not change.
bool is_left_to_host(const analysis::Counter& counter);

}  // namespace weave::output
