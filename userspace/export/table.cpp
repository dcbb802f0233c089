#include "export/table.h"

#include <fmt/core.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "symbols/demangle.h"

namespace weave::output {
namespace {

constexpr size_t kGutter = 2;
constexpr size_t kMinName = 20;
constexpr size_t kMaxText = 60;

}  // namespace

std::string Table::render(size_t width) const {
  std::vector<std::vector<std::string>> cells(1);
  for (const Column& column : columns_) cells[0].push_back(column.title);
  cells.insert(cells.end(), rows_.begin(), rows_.end());

  std::vector<size_t> widths(columns_.size());
  const auto fit = [&](Style style, auto shape) {
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].style != style) continue;
      for (auto& row : cells) {
        row[i] = shape(row[i]);
        widths[i] = std::max(widths[i], columns(row[i]));
      }
    }
  };
  fit(kNumber, [](const std::string& cell) { return printable(cell); });
  fit(kText, [](const std::string& cell) { return elide(printable(cell), kMaxText); });
  fit(kProse, [](const std::string& cell) { return printable(cell); });
  const size_t used = std::accumulate(widths.begin(), widths.end(), kGutter * columns_.size());
  const auto names = static_cast<size_t>(std::ranges::count(columns_, kName, &Column::style));
  const size_t room =
      std::max(kMinName, (width - std::min(width, used)) / std::max<size_t>(names, 1));
  fit(kName, [&](const std::string& cell) { return symbols::shorten(cell, room); });

  std::string out;
  for (const auto& row : cells) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - columns(row[i]), ' ');
      out.append(kGutter, ' ');
      out += columns_[i].style == kNumber ? padding + row[i] : row[i] + padding;
    }
    out.erase(out.find_last_not_of(' ') + 1);
    out += '\n';
  }
  return out;
}

size_t terminal_width() {
  if (const char* variable = getenv("COLUMNS")) {
    if (const size_t width = strtoul(variable, nullptr, 10)) return width;
  }
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 120;
}

std::string format_count(uint64_t count) {
  std::string text = std::to_string(count);
  for (size_t at = text.size(); at > 3;) text.insert(at -= 3, 1, ',');
  return text;
}

std::string format_duration(uint64_t ns) {
  if (ns < 1000) return fmt::format("{} ns", ns);
  double value = static_cast<double>(ns) / 1000;
  for (const char* unit : {"us", "ms"}) {
    if (value < 999.5)
      return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, unit);
    value /= 1000;
  }
  return fmt::format("{:.2f} s", value);
}

std::string format_quantity(double value) {
  if (std::fabs(value) < 10'000) return fmt::format("{:.4g}", value);
  for (const char prefix : std::string_view("kMGTP")) {
    value /= 1000;
    if (std::fabs(value) < 999.95) return fmt::format("{:.4g} {}", value, prefix);
  }
  return fmt::format("{:.4g}", value * 1e15);
}

std::string format_share(uint64_t part, uint64_t whole) {
  return whole == 0 ? "-"
                    : fmt::format("{:.1f}%",
                                  100.0 * static_cast<double>(part) / static_cast<double>(whole));
}

}  // namespace weave::output
