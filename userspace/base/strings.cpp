#include "base/strings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

namespace weave {
namespace {

// Debian builds Abseil with a string_view of its own, which does not convert to the standard one.
absl::string_view to_absl(std::string_view text) { return {text.data(), text.size()}; }
std::string_view from_absl(absl::string_view text) { return {text.data(), text.size()}; }

}  // namespace

std::string_view trim(std::string_view text) {
  return from_absl(absl::StripAsciiWhitespace(to_absl(text)));
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  return absl::StrSplit(to_absl(text), absl::ByAnyChar(to_absl(separators)), absl::SkipEmpty());
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return absl::StrJoin(parts, to_absl(separator));
}

}  // namespace weave
