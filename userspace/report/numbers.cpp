#include "report/numbers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string_view>

namespace weave::report {

std::string format_count(uint64_t count) {
  std::string text = std::to_string(count);
  for (size_t comma = text.size(); comma > 3;) {
    comma -= 3;
    text.insert(comma, 1, ',');
  }
  return text;
}

std::string counted(uint64_t count, const std::string& noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_ratio(uint64_t value, uint64_t unit) {
  const double ratio =
      static_cast<double>(value) / static_cast<double>(std::max<uint64_t>(unit, 1));
  return fmt::format("{:.{}f}", ratio, ratio < 9.95 ? 1 : 0);
}

// Microseconds and milliseconds get three significant digits. The thresholds are the values that
// would round up to four.
std::string format_duration(uint64_t ns) {
  if (ns < 1000) return fmt::format("{} ns", ns);
  double value = static_cast<double>(ns) / 1000;
  for (const char* unit : {"us", "ms"}) {
    if (value < 9.995) return fmt::format("{:.2f} {}", value, unit);
    if (value < 99.95) return fmt::format("{:.1f} {}", value, unit);
    if (value < 999.5) return fmt::format("{:.0f} {}", value, unit);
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
  // It is too large for any prefix, so the divisions are undone and it gets an exponent.
  return fmt::format("{:.4g}", value * 1e15);
}

std::string format_bytes(uint64_t bytes) {
  return bytes > 0 ? format_quantity(static_cast<double>(bytes)) : "-";
}

std::string format_amount(double value, const std::string& unit) {
  const std::string number = format_quantity(value);
  const bool has_prefix = number.find(' ') != std::string::npos;
  const bool takes_prefix =
      unit == "B/s" || unit == "bytes" || unit == "J" || unit.starts_with('/');
  const char* space = (has_prefix && takes_prefix) || unit.empty() ? "" : " ";
  return number + space + (unit == "bytes" ? "B" : unit);
}

std::string format_share(uint64_t part, uint64_t whole) {
  if (whole == 0) return "-";
  return fmt::format("{:.1f}%", 100.0 * static_cast<double>(part) / static_cast<double>(whole));
}

}  // namespace weave::report
