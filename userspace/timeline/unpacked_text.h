#pragma once

#include "base/file.h"

namespace weave::timeline {

// A large text file, gzipped or not, in UTF-8 or UTF-16, as mapped UTF-8.
class UnpackedText {
 public:
  // `padding` bytes may be read after the text. Throws Error.
  explicit UnpackedText(const std::string& path, size_t padding = 0);

  std::string_view text() const { return text_; }

 private:
  Mapping mapping_;
  std::string converted_;
  std::string_view text_;
};

}  // namespace weave::timeline
