// Reads text files that may be large, gzipped, or in UTF-16.
#pragma once

#include <string>
#include <string_view>

#include "base/file.h"

namespace weave::importers {

// The whole of such a file, as UTF-8. It is unzipped into a scratch file, which is then mapped.
class UnpackedText {
 public:
  // It is safe to read `padding` bytes beyond the end of the text. Throws Error.
  explicit UnpackedText(const std::string& path, size_t padding = 0);

  std::string_view text() const { return text_; }

 private:
  Mapping mapping_;
  std::string converted_;  // It is used only for UTF-16.
  std::string_view text_;
};

// The first bytes of a file, unzipped. It is empty for anything but a readable, regular file.
std::string unpack_start(const std::string& path, size_t size);

}  // namespace weave::importers
