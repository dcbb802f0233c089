// Reads a file of /proc or sysfs again and again. Keeping the file open halves the cost of a read.
#pragma once

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

namespace weave::sources {

class PolledFile {
 public:
  PolledFile();
  // If the file cannot be opened, each read fails with the reason.
  explicit PolledFile(std::string path);
  // These are defined out of line, because every source would otherwise compile them again.
  PolledFile(PolledFile&& other) noexcept;
  PolledFile& operator=(PolledFile&& other) noexcept;
  ~PolledFile();

  explicit operator bool() const { return static_cast<bool>(fd_); }

  // Returns the whole file, which stays valid until the next read. On failure it returns nothing
  // and sets errno.
  std::optional<std::string_view> try_read();
  // This is like try_read(), but throws Error on failure.
  std::string_view read();
  // Returns nothing unless the file holds a single number.
  std::optional<uint64_t> read_number();

 private:
  std::string path_;
  Fd fd_;
  int open_error_ = ENOENT;
  std::string buffer_;
};

}  // namespace weave::sources
