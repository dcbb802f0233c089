// Splits, joins and parses text. Abseil is included only by strings.cpp, so that its templates
// compile once.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weave {

// Returns the text without the white space at its start and end.
std::string_view trim(std::string_view text);

// Splits at each character that is in `separators`, and leaves out empty parts.
std::vector<std::string> split(std::string_view text, std::string_view separators);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// The functions below stay inline. The counter sources call them for each field of a /proc file at
// each tick, so they must allocate nothing and cost less than a call into a library.

// Returns the text before the first separator, and removes both from `text`.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

// Returns the first word, and removes it from `text`. Spaces and control characters divide words.
inline std::string_view take_word(std::string_view& text) {
  size_t start = 0;
  while (start < text.size() && static_cast<unsigned char>(text[start]) <= ' ') ++start;
  size_t end = start;
  while (end < text.size() && static_cast<unsigned char>(text[end]) > ' ') ++end;
  const std::string_view word = text.substr(start, end - start);
  text.remove_prefix(end);
  return word;
}

// Returns nothing unless the whole text is a number that fits in T.
template <class T = uint64_t>
std::optional<T> to_number(std::string_view text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace weave
