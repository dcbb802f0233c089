#include "base/text.h"

#include <absl/strings/escaping.h>
#include <sys/random.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "base/error.h"
#include "base/old_glibc.h"
#include "base/own_command.h"

namespace weave {
namespace {

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

struct Character {
  char32_t code = 0;
  size_t length = 0;  // In bytes. It is 0 if they are not valid UTF-8.
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xc2 || lead > 0xf4) return {};

  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return {};
  char32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if (!is_continuation(text[i])) return {};
    code = code << 6 | (static_cast<unsigned char>(text[i]) & 0x3fU);
  }
  // A code below the least for its length is an overlong encoding.
  constexpr char32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool valid = code >= kLeast[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return valid ? Character{code, length} : Character{};
}

bool is_safe_to_print(char32_t code) {
  const bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
  // These are the line and paragraph separators, and the controls of the writing direction.
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return !is_control && !reorders;
}

// Writes \xNN for each byte that is not part of a character that is kept.
template <class Keeps>
std::string escape(std::string_view text, Keeps keeps) {
  std::string out;
  while (!text.empty()) {
    const Character first = first_character(text);
    const size_t length = keeps(first.code) ? first.length : 0;
    if (length == 0) out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    out += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

size_t offset_of_column(std::string_view text, size_t column) {
  size_t offset = 0;
  for (; offset < text.size(); ++offset) {
    if (!is_continuation(text[offset]) && column-- == 0) break;
  }
  return offset;
}

}  // namespace

std::string printable(std::string_view text) { return escape(text, is_safe_to_print); }

std::string to_utf8(std::string_view text) {
  return escape(text, [](char32_t code) { return code != 0; });
}

size_t columns(std::string_view text) {
  return text.size() - static_cast<size_t>(std::ranges::count_if(text, is_continuation));
}

std::string_view first_columns(std::string_view text, size_t count) {
  return text.substr(0, offset_of_column(text, count));
}

std::string elide(std::string_view text, size_t width) {
  constexpr std::string_view kDots = "...";
  const size_t length = columns(text);
  if (length <= width || width <= kDots.size()) return std::string(text);
  const size_t tail = (width - kDots.size()) / 3;
  const size_t head = width - kDots.size() - tail;
  return fmt::format("{}{}{}", text.substr(0, offset_of_column(text, head)), kDots,
                     text.substr(offset_of_column(text, length - tail)));
}

std::string hex(Bytes bytes) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::string random_hex(size_t bytes) {
  std::vector<std::byte> random(bytes);
  if (getrandom(random.data(), bytes, GRND_INSECURE) < 0 && getentropy(random.data(), bytes) != 0)
    throw system_error("getrandom");
  return hex(random);
}

void print_message(std::string_view message) {
  fputs(fmt::format("perf-weave: {}\n", printable(with_own_command(message))).c_str(), stderr);
}

}  // namespace weave
