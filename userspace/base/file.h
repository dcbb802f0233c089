// Descriptors, mapped files, and reading and writing in full. Where a function takes a `name`, a
// failure throws an Error whose message starts with it.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace weave {

using Bytes = std::span<const std::byte>;

// Owns a file descriptor, or none if it is negative.
class Fd {
 public:
  explicit Fd(int fd = -1) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// Maps a whole file into memory, read-only.
class Mapping {
 public:
  Mapping() = default;
  Mapping(const Fd& fd, const std::string& name);
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  Bytes bytes() const { return bytes_; }

  // These map the pages of a stretch ahead of its use, or unmap them after it. They affect only the
  // speed. The offset is a multiple of the page size, and the stretch may pass the end.
  void will_read(size_t offset, size_t size) const;
  void has_read(size_t offset, size_t size) const;

 private:
  void advise(size_t offset, size_t size, int advice) const;

  Bytes bytes_;
};

// Opens the path for reading only if it is a regular file. A recording can name any path, and
// opening a FIFO or a device could block or have side effects.
Fd open_regular_file(const std::string& path);

// Makes a file in $TMPDIR that has no name, and so disappears when it is closed.
Fd open_scratch_file();
// Does the same, but first lets a library open the file by its path.
Fd open_scratch_file(const std::function<void(const std::string& path)>& open_too);

// Reads until `buffer` is full or the file ends, and returns the number of bytes read.
size_t read_fully(const Fd& fd, std::span<std::byte> buffer, const std::string& name);
void write_fully(const Fd& fd, Bytes bytes, const std::string& name);

std::string read_all(const Fd& fd, const std::string& name);

// Returns nothing if the file cannot be opened. It also works in /proc, whose files have no size.
std::optional<std::string> read_file(const std::string& path);

// Returns the one value in a file of sysfs or /proc/sys without its newline, or "" on failure.
std::string read_value(const std::string& path);

// Returns the names that do not start with a dot, in natural order: card2 comes before card10.
// A folder that cannot be read gives none.
std::vector<std::string> list_folder(const std::string& path);

}  // namespace weave
