#include "config/values.h"

#include <cctype>
#include <charconv>
#include <span>
#include <string>

#include "base/error.h"
#include "base/strings.h"

namespace weave::config {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr Unit kTimeUnits[] = {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1},
                               {"m", 60},    {"min", 60},  {"h", 3600}};

constexpr Unit kRateUnits[] = {{"hz", 1}, {"k", 1e3}, {"khz", 1e3}};

constexpr double kKiB = 1024, kMiB = 1024 * kKiB, kGiB = 1024 * kMiB, kTiB = 1024 * kGiB;
constexpr Unit kSizeUnits[] = {
    {"b", 1},                                  //
    {"k", kKiB}, {"kb", kKiB}, {"kib", kKiB},  //
    {"m", kMiB}, {"mb", kMiB}, {"mib", kMiB},  //
    {"g", kGiB}, {"gb", kGiB}, {"gib", kGiB},  //
    {"t", kTiB}, {"tb", kTiB}, {"tib", kTiB},
};

// Every amount below this fits in a 64-bit integer.
constexpr double kAmountLimit = 1e18;

std::string to_lower(std::string_view text) {
  std::string out(text);
  for (char& c : out) c = static_cast<char>(tolower(static_cast<unsigned char>(c)));
  return out;
}

double parse_with_units(std::string_view text, std::span<const Unit> units, const char* expected) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const std::string unit_name = to_lower(trim({end, text.data() + text.size()}));
  double factor = unit_name.empty() ? 1 : 0;
  for (const Unit& unit : units) {
    if (unit.name == unit_name) factor = unit.factor;
  }
  const bool is_in_range = number >= 0 && number * factor < kAmountLimit;
  if (error != std::errc() || factor == 0 || !is_in_range)
    throw Error("'{}' is not {}", text, expected);
  return number * factor;
}

}  // namespace

bool parse_boolean(std::string_view text) {
  const std::string word = to_lower(text);
  for (const char* yes : {"true", "on", "yes", "y", "t", "1"}) {
    if (word == yes) return true;
  }
  for (const char* no : {"false", "off", "no", "n", "f", "0"}) {
    if (word == no) return false;
  }
  throw Error("'{}' is neither on nor off", text);
}

double parse_amount(std::string_view text, std::string_view field_name) {
  if (field_name.ends_with("_s"))
    return parse_with_units(text, kTimeUnits, "a time, such as 500ms, 10s or 2m");
  if (field_name.ends_with("_hz"))
    return parse_with_units(text, kRateUnits, "a rate, such as 100 or 10k");
  if (field_name.ends_with("_bytes"))
    return parse_with_units(text, kSizeUnits, "a size, such as 64K or 2G");
  return parse_with_units(text, {}, "a number");
}

uint32_t parse_index(std::string_view text) {
  if (const auto number = to_number<uint32_t>(text); number && *number <= INT32_MAX) return *number;
  throw Error("'{}' is not a whole number", text);
}

}  // namespace weave::config
