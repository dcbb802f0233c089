#include "base/saved_text.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/file.h"

namespace weave {
namespace {

constexpr size_t kMaxBytes = size_t{4} << 20;

void append_utf8(std::string& out, char32_t code) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((more == 0 ? 0 : 0xff80 >> more) | code >> 6 * more);
  for (int left = more - 1; left >= 0; --left)
    out += static_cast<char>(0x80 | (code >> 6 * left & 0x3f));
}

std::string from_utf16(std::string_view text, size_t low_byte) {
  const auto unit = [&](size_t at) -> char32_t {
    return static_cast<uint8_t>(text[at + low_byte]) | static_cast<uint8_t>(text[at + 1 - low_byte])
                                                           << 8;
  };
  std::string out;
  for (size_t at = 0; at + 1 < text.size(); at += 2) {
    char32_t code = unit(at);
    if ((code & 0xfc00) == 0xd800 && at + 3 < text.size())
      code = 0x10000 + ((code & 0x3ff) << 10) + (unit(at += 2) & 0x3ff);
    append_utf8(out, code);
  }
  return out;
}

}  // namespace

std::string read_saved_text(const std::string& path, std::string_view what) {
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) throw system_error("cannot open " + path);
  std::string text;
  for (size_t had = 0; text.size() == had; had += 16384) {
    if (had >= kMaxBytes) throw Error("{} is too large to be {}", path, what);
    text.resize(had + 16384);
    text.resize(had + read_fully(fd, std::as_writable_bytes(std::span(text).subspan(had)), path));
  }
  return text;
}

std::string to_plain_text(std::string_view text) {
  std::string decoded;
  if (text.size() >= 2 && (text.starts_with("\xff\xfe") || text[1] == 0)) {
    text = decoded = from_utf16(text, 0);
  } else if (text.size() >= 2 && (text.starts_with("\xfe\xff") || text[0] == 0)) {
    text = decoded = from_utf16(text, 1);
  }
  constexpr std::pair<std::string_view, std::string_view> kChanges[] = {
      {"\xef\xbb\xbf", ""}, {"\xc2\xa0", " "}, {"\r\r\n", "\n"},
      {"\r\n", "\n"},       {"\r", "\n"},      {"\x1a", ""}};
  std::string out;
  while (!text.empty()) {
    std::pair change(text.substr(0, 1), text.substr(0, 1));
    for (const auto& known : kChanges) {
      if (!text.starts_with(known.first)) continue;
      change = known;
      break;
    }
    out += change.second;
    text.remove_prefix(change.first.size());
  }
  return out;
}

}  // namespace weave
