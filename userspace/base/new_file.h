#pragma once

#include <string_view>

#include "base/file.h"

namespace weave {

// A file that is written beside its path and renamed, so that a failure keeps the old one.
class NewFile {
 public:
  explicit NewFile(std::string path, mode_t mode = 0666);
  ~NewFile();
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;

  void write(std::string_view text);
  void commit();

 private:
  void flush();

  std::string path_, draft_, buffer_;
  Fd fd_;
};

}  // namespace weave
