#pragma once

#include <cerrno>
#include <string>
#include <string_view>

#include "base/file.h"

namespace weave::sources {

// A file of /proc or sysfs that is read again and again. Keeping it open halves the cost.
class PolledFile {
 public:
  PolledFile() = default;
  explicit PolledFile(std::string path);

  explicit operator bool() const { return static_cast<bool>(fd_); }

  // The text is valid until the next read. Nothing, with errno, on failure.
  std::optional<std::string_view> try_read();
  // Throws Error.
  std::string_view read();
  std::optional<uint64_t> number();

 private:
  std::string path_;
  Fd fd_;
  int open_error_ = ENOENT;
  std::string buffer_;
};

}  // namespace weave::sources
