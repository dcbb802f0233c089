#include "report/mem_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "symbols/distinct_names.h"

namespace weave::report {
namespace {

using memory::MemoryEvent;
using memory::MemoryReport;
using memory::MemoryRow;

// These are the least widths of the columns. A wider cell widens its column.
constexpr size_t kTypeWidth = 40;
constexpr size_t kCountWidth = 10;
constexpr size_t kPercentageWidth = 11;
constexpr size_t kLatencyWidth = 6;

// A key is never shortened to less than this, even if the table is then too wide.
constexpr size_t kMinKeyWidth = 32;
constexpr size_t kGutter = 2;

enum class Align { kLeft, kRight };

// A table that is built one column at a time. It differs from TextTable in having the layout of
// perf's script: there is no indent, and a line of dashes lies under the titles.
class MemoryTable {
 public:
  explicit MemoryTable(const std::vector<MemoryRow>& rows) : rows_(rows), lines_(rows.size() + 2) {}

  template <class MakeCell>
  void add_column(const char* title, Align align, size_t min_width, MakeCell make_cell) {
    add_cells(title, align, min_width, make_cells(make_cell));
  }

  template <class MakeCell>
  void add_name_column(const char* title, size_t max_width, MakeCell make_cell) {
    add_cells(title, Align::kLeft, 0,
              symbols::shorten_distinctly(make_cells(make_cell), max_width));
  }

  size_t width() const { return width_; }

  std::string render() const {
    std::string text;
    for (const std::string& line : lines_)
      text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    return text;
  }

 private:
  template <class MakeCell>
  std::vector<std::string> make_cells(MakeCell make_cell) const {
    std::vector<std::string> cells;
    cells.reserve(rows_.size());
    for (const MemoryRow& row : rows_) cells.push_back(make_cell(row));
    return cells;
  }

  void add_cells(const char* title, Align align, size_t min_width,
                 const std::vector<std::string>& cells) {
    size_t width = std::max(min_width, columns(title));
    for (const std::string& cell : cells) width = std::max(width, columns(cell));
    const auto append = [&](std::string& line, const std::string& cell) {
      const std::string padding(width - columns(cell), ' ');
      line += align == Align::kLeft ? cell + padding : padding + cell;
      line.append(kGutter, ' ');
    };
    append(lines_[0], title);
    append(lines_[1], std::string(width, '-'));
    for (size_t i = 0; i < cells.size(); ++i) append(lines_[i + 2], cells[i]);
    width_ += width + kGutter;
  }

  const std::vector<MemoryRow>& rows_;
  std::vector<std::string> lines_;  // The titles, the dashes, and then a line for each row.
  size_t width_ = 0;
};

void add_seconds_column(MemoryTable& table, const MemoryReport& report) {
  const bool whole_milliseconds = report.options.interval % 1'000'000 == 0;
  table.add_column("seconds", Align::kRight, 0, [&](const MemoryRow& row) {
    return fmt::format("+{:.{}f}", static_cast<double>(row.interval_start - report.start) / 1e9,
                       whole_milliseconds ? 3 : 6);
  });
}

void add_latency_columns(MemoryTable& table) {
  table.add_column("mean cycles", Align::kRight, kLatencyWidth, [](const MemoryRow& row) {
    return row.latency.count() > 0 ? std::to_string(row.latency.mean()) : "-";
  });
  const auto add_percentile = [&](const char* title, unsigned percent) {
    table.add_column(title, Align::kRight, kLatencyWidth, [&](const MemoryRow& row) {
      return row.latency.count() > 0 ? std::to_string(row.latency.percentile(percent)) : "-";
    });
  };
  add_percentile("p50", 50);
  add_percentile("p99", 99);
}

// Each key is shortened to the width that the columns before it have left.
void add_key_columns(MemoryTable& table, const std::vector<memory::MemoryKey>& keys, size_t width) {
  for (size_t i = 0; i < keys.size(); ++i) {
    const size_t room = std::max(kMinKeyWidth, width - std::min(width, table.width()));
    table.add_name_column(
        memory::kMemoryKeyNames[static_cast<size_t>(keys[i])], room,
        [&](const MemoryRow& row) { return row.keys[i].empty() ? "[unknown]" : row.keys[i]; });
  }
}

std::string render_event(const MemoryReport& report, const MemoryEvent& event, size_t width) {
  const memory::MemoryOptions& options = report.options;
  const bool is_breakdown = !options.keys.empty() || options.interval != 0;
  const std::vector<MemoryRow>& rows = is_breakdown   ? event.breakdown
                                       : options.tree ? event.tree
                                                      : event.types;
  MemoryTable table(rows);
  if (options.interval != 0) add_seconds_column(table, report);
  table.add_column("Memory type", Align::kLeft, kTypeWidth, [](const MemoryRow& row) {
    return std::string(2 * row.depth, ' ') + printable(row.type);
  });
  table.add_column("count", Align::kRight, kCountWidth,
                   [](const MemoryRow& row) { return std::to_string(row.count); });
  table.add_column("percentage", Align::kRight, kPercentageWidth, [&](const MemoryRow& row) {
    const uint64_t whole = is_breakdown ? row.interval_samples : event.samples;
    return fmt::format("{:.1f}%",
                       100.0 * static_cast<double>(row.count) / static_cast<double>(whole));
  });
  if (std::any_of(rows.begin(), rows.end(),
                  [](const MemoryRow& row) { return row.latency.count() > 0; }))
    add_latency_columns(table);
  add_key_columns(table, options.keys, width);
  return table.render();
}

}  // namespace

std::string to_text(const MemoryReport& report, size_t width) {
  std::string text;
  for (const MemoryEvent& event : report.events) {
    if (!text.empty()) text += "\n";
    text += fmt::format("Event: {}\n{}", printable(event.name), render_event(report, event, width));
  }
  return text;
}

}  // namespace weave::report
