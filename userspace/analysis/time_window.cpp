#include "analysis/time_window.h"

#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.h"

namespace weave::analysis {
namespace {

constexpr uint64_t kBillion = 1'000'000'000;

// A decimal number times `scale`. A long double keeps every ns of a timestamp.
std::optional<uint64_t> parse_scaled(std::string_view text, uint64_t scale) {
  long double value = 0;
  const auto [end, error] =
      std::from_chars(text.begin(), text.end(), value, std::chars_format::fixed);
  if (error != std::errc() || end != text.end() || !(value >= 0 && value * scale < 0x1p63L))
    return {};
  return static_cast<uint64_t>(std::llround(value * scale));
}

}  // namespace

TimeWindow::Bound TimeWindow::parse_bound(std::string_view text) {
  if (text.empty()) return {};
  const Bound::Kind kind = text.starts_with('+') ? Bound::kRelative
                           : text.ends_with('%') ? Bound::kPercent
                                                 : Bound::kAbsolute;
  const auto number = parse_scaled(text.substr(kind == Bound::kRelative ? 1 : 0,
                                               text.size() - (kind == Bound::kAbsolute ? 0 : 1)),
                                   kBillion);
  if (!number || (kind == Bound::kPercent && *number > 100 * kBillion)) {
    throw Error("'{}' is not seconds, +seconds or a percentage", text);
  }
  return {kind, *number};
}

TimeWindow::TimeWindow(std::string_view text) {
  // perf writes percentages as 10%-20%.
  const size_t separator = text.find(text.find("%-") != std::string_view::npos ? '-' : ',');
  if (separator == std::string_view::npos) throw Error("'{}' is not START,END", text);
  start_ = parse_bound(text.substr(0, separator));
  end_ = parse_bound(text.substr(separator + 1));
  if (start_.kind == end_.kind && start_.billionths > end_.billionths)
    throw Error("'{}' ends before it starts", text);
}

uint64_t TimeWindow::resolve(Bound bound, Span recording, uint64_t if_open) {
  switch (bound.kind) {
    case Bound::kAbsolute:
      return bound.billionths;
    case Bound::kRelative:
      return recording.first + bound.billionths;
    case Bound::kPercent:
      return recording.first +
             static_cast<uint64_t>(bound.billionths / 1e11L * (recording.last - recording.first));
    default:
      return if_open;
  }
}

TimeWindow::Span TimeWindow::within(Span recording, uint64_t offset) const {
  return {
      resolve(start_, recording, recording.first) + (start_.kind == Bound::kAbsolute ? offset : 0),
      resolve(end_, recording, recording.last) + (end_.kind == Bound::kAbsolute ? offset : 0)};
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

}  // namespace weave::analysis
