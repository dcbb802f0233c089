#include "base/time_window.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.h"

namespace weave {
namespace {

constexpr uint64_t kBillion = 1'000'000'000;

// Parses a decimal number and multiplies it by `scale`. A double would lose a timestamp's last
// digits, so this uses a long double.
std::optional<uint64_t> parse_scaled(std::string_view text, uint64_t scale) {
  long double value = 0;
  const auto [end, error] =
      std::from_chars(text.begin(), text.end(), value, std::chars_format::fixed);
  if (error != std::errc() || end != text.end() || !(value >= 0 && value * scale < 0x1p63L))
    return {};
  return static_cast<uint64_t>(std::llround(value * scale));
}

}  // namespace

TimeWindow::Endpoint TimeWindow::parse_endpoint(std::string_view text) {
  if (text.empty()) return {};
  Endpoint::Kind kind = Endpoint::kAbsolute;
  std::string_view digits = text;
  if (text.starts_with('+')) {
    kind = Endpoint::kRelative;
    digits.remove_prefix(1);
  } else if (text.ends_with('%')) {
    kind = Endpoint::kPercent;
    digits.remove_suffix(1);
  }
  const std::optional<uint64_t> number = parse_scaled(digits, kBillion);
  if (!number || (kind == Endpoint::kPercent && *number > 100 * kBillion)) {
    throw Error("'{}' is not seconds, +seconds or a percentage", text);
  }
  return {kind, *number};
}

TimeWindow::TimeWindow(std::string_view text) {
  // perf writes percentages as 10%-20%.
  const size_t separator = text.find(text.find("%-") != std::string_view::npos ? '-' : ',');
  if (separator == std::string_view::npos) throw Error("'{}' is not START,END", text);
  start_ = parse_endpoint(text.substr(0, separator));
  end_ = parse_endpoint(text.substr(separator + 1));
  if (start_.kind == end_.kind && start_.billionths > end_.billionths)
    throw Error("'{}' ends before it starts", text);
}

uint64_t TimeWindow::resolve(Endpoint endpoint, Bounds recording, uint64_t if_open) {
  switch (endpoint.kind) {
    case Endpoint::kAbsolute:
      return endpoint.billionths;
    case Endpoint::kRelative:
      return recording.first + endpoint.billionths;
    case Endpoint::kPercent:
      return recording.first + static_cast<uint64_t>(endpoint.billionths / 1e11L *
                                                     (recording.last - recording.first));
    default:
      return if_open;
  }
}

TimeWindow::Bounds TimeWindow::within(Bounds recording, uint64_t offset) const {
  Bounds window = {.first = resolve(start_, recording, recording.first),
                   .last = resolve(end_, recording, recording.last)};
  if (start_.kind == Endpoint::kAbsolute) window.first += offset;
  if (end_.kind == Endpoint::kAbsolute) window.last += offset;
  return window;
}

uint64_t parse_interval(std::string_view text) {
  const size_t digits = std::min(text.size(), text.find_first_not_of("0123456789."));
  const std::string_view unit = text.substr(digits);
  const uint64_t scale = unit == "s"                    ? kBillion
                         : unit == "us"                 ? 1000
                         : unit == "ms" || unit.empty() ? 1'000'000
                                                        : 0;
  const uint64_t ns = parse_scaled(text.substr(0, digits), scale).value_or(0);
  if (ns == 0) throw Error("'{}' is not a length of time, such as 250ms or 2s", text);
  return ns;
}

}  // namespace weave
