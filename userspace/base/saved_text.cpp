#include "base/saved_text.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <iconv.h>

#include "base/error.h"
#include "base/file.h"

namespace weave {
namespace {

constexpr size_t kMaxBytes = size_t{4} << 20;
constexpr size_t kBytesPerRead = 16384;

// Returns iconv's name for the text's byte order, or null if the text is not UTF-16. Where the
// byte order mark is missing, the zero byte of the first character, which is ASCII, stands in.
const char* utf16_encoding_of(std::string_view text) {
  if (text.size() < 2) return nullptr;
  if (text.starts_with("\xff\xfe") || text[1] == 0) return "UTF-16LE";
  if (text.starts_with("\xfe\xff") || text[0] == 0) return "UTF-16BE";
  return nullptr;
}

// What cannot be decoded, such as a character that was cut in half, is left out.
std::string utf16_to_utf8(std::string_view text, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8//IGNORE", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) throw system_error("cannot decode UTF-16");
  std::string utf8(text.size() / 2 * 3, '\0');  // Two bytes become at most three.
  char* in = const_cast<char*>(text.data());
  char* out = utf8.data();
  size_t in_left = text.size();
  size_t out_left = utf8.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  utf8.resize(utf8.size() - out_left);
  return utf8;
}

}  // namespace

std::string read_saved_text(const std::string& path, std::string_view what) {
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) throw system_error("cannot open " + path);
  std::string text;
  for (size_t got = kBytesPerRead; got == kBytesPerRead;) {
    const size_t size = text.size();
    if (size >= kMaxBytes) throw Error("{} is too large to be {}", path, what);
    text.resize(size + kBytesPerRead);
    got = read_fully(fd, std::as_writable_bytes(std::span(text).subspan(size)), path);
    text.resize(size + got);
  }
  return text;
}

std::string to_plain_text(std::string_view text) {
  std::string decoded;
  if (const char* encoding = utf16_encoding_of(text)) {
    decoded = utf16_to_utf8(text, encoding);
    text = decoded;
  }
  constexpr const char* kByteOrderMark = "\xef\xbb\xbf";
  constexpr const char* kNoBreakSpace = "\xc2\xa0";
  constexpr const char* kCtrlZ = "\x1a";
  // Where several match at one place, the longest wins.
  return absl::StrReplaceAll({text.data(), text.size()}, {{kByteOrderMark, ""},
                                                          {kNoBreakSpace, " "},
                                                          {"\r\r\n", "\n"},
                                                          {"\r\n", "\n"},
                                                          {"\r", "\n"},
                                                          {kCtrlZ, ""}});
}

}  // namespace weave
