#include "export/mem_text.h"

#include <algorithm>

#include "base/text.h"
#include "symbols/demangle.h"

namespace weave::output {
namespace {

using analysis::MemoryEvent;
using analysis::MemoryReport;
using analysis::MemoryRow;

constexpr size_t kTypeWidth = 40;
constexpr size_t kMinKeyWidth = 32;

struct Column {
  std::vector<std::string> cells;  // The title first.
  size_t width;
  bool left;
};

template <class Cell>
Column column(const char* title, const std::vector<MemoryRow>& rows, size_t width, bool left,
              Cell cell) {
  Column result = {{title}, std::max(width, columns(title)), left};
  for (const MemoryRow& row : rows) {
    result.width = std::max(result.width, columns(result.cells.emplace_back(cell(row))));
  }
  return result;
}

std::string render(const std::vector<Column>& table) {
  std::string out;
  const auto line = [&](auto cell_of) {
    for (const Column& c : table) {
      const std::string cell = cell_of(c);
      const std::string padding(c.width - columns(cell), ' ');
      out += c.left ? cell + padding : padding + cell;
      out += "  ";
    }
    out.erase(out.find_last_not_of(' ') + 1);
    out += '\n';
  };
  for (size_t row = 0; row < table[0].cells.size(); ++row) {
    line([&](const Column& c) { return c.cells[row]; });
    if (row == 0) line([](const Column& c) { return std::string(c.width, '-'); });
  }
  return out;
}

void add_latency(std::vector<Column>& table, const std::vector<MemoryRow>& rows) {
  if (std::ranges::none_of(rows, [](const MemoryRow& row) { return row.latency.count() > 0; }))
    return;
  for (const auto& entry : {std::pair("mean cycles", 0U), {"p50", 50U}, {"p99", 99U}}) {
    table.push_back(column(entry.first, rows, 6, false, [&](const MemoryRow& row) -> std::string {
      if (row.latency.count() == 0) return "-";
      return std::to_string(entry.second == 0 ? row.latency.mean()
                                              : row.latency.percentile(entry.second));
    }));
  }
}

std::string table_of(const MemoryReport& report, const MemoryEvent& event, size_t width) {
  const analysis::MemoryOptions& options = report.options;
  const bool broken_down = !options.keys.empty() || options.interval != 0;
  const std::vector<MemoryRow>& rows = broken_down    ? event.breakdown
                                       : options.tree ? event.tree
                                                      : event.types;

  std::vector<Column> table;
  if (options.interval != 0) {
    const int decimals = options.interval % 1'000'000 == 0 ? 3 : 6;
    table.push_back(column("seconds", rows, 0, false, [&](const MemoryRow& row) {
      return fmt::format("+{:.{}f}", static_cast<double>(row.interval_start - report.start) / 1e9,
                         decimals);
    }));
  }
  table.push_back(column("Memory type", rows, kTypeWidth, true, [](const MemoryRow& row) {
    return std::string(2 * row.depth, ' ') + printable(row.type);
  }));
  table.push_back(column("count", rows, 10, false,
                         [](const MemoryRow& row) { return std::to_string(row.count); }));
  table.push_back(column("percentage", rows, 11, false, [&](const MemoryRow& row) {
    const uint64_t whole = broken_down ? row.interval_samples : event.samples;
    return fmt::format("{:.1f}%",
                       100.0 * static_cast<double>(row.count) / static_cast<double>(whole));
  }));
  add_latency(table, rows);

  for (size_t i = 0; i < options.keys.size(); ++i) {
    size_t used = 0;
    for (const Column& c : table) used += c.width + 2;
    const size_t room = std::max(kMinKeyWidth, width - std::min(width, used));
    table.push_back(column(analysis::kMemoryKeyNames[static_cast<size_t>(options.keys[i])], rows, 0,
                           true, [&](const MemoryRow& row) {
                             return row.keys[i].empty() ? "[unknown]"
                                                        : symbols::shorten(row.keys[i], room);
                           }));
  }
  return render(table);
}

}  // namespace

std::string to_text(const MemoryReport& report, size_t width) {
  std::string out;
  for (const MemoryEvent& event : report.events) {
    out += fmt::format("{}Event: {}\n{}", out.empty() ? "" : "\n", printable(event.name),
                       table_of(report, event, width));
  }
  return out;
}

}  // namespace weave::output
