#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace weave {

using Bytes = std::span<const std::byte>;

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

// A whole file, read-only.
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

 private:
  Bytes bytes_;
};

// For paths that a recording names: a FIFO or a device there is not opened.
Fd open_regular_file(const std::string& path);

// A file in $TMPDIR that has no name, and so is gone once closed.
Fd open_scratch_file();

// Reads until `buffer` is full or the file ends, and returns the bytes read.
size_t read_fully(const Fd& fd, std::span<std::byte> buffer, const std::string& name);
void write_fully(const Fd& fd, Bytes bytes, const std::string& name);

std::string read_all(const Fd& fd, const std::string& name);

// Nothing if it cannot be opened. Works on /proc, whose files have no size.
std::optional<std::string> read_file(const std::string& path);

// The one value in a file of sysfs or /proc/sys, without its newline; empty if it cannot be read.
std::string read_value(const std::string& path);

// Sorted, with card2 before card10; empty if the folder cannot be read.
std::vector<std::string> list_folder(const std::string& path);

}  // namespace weave
