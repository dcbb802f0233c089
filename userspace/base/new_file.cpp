#include "base/new_file.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/text.h"

namespace weave {
namespace {

constexpr size_t kBufferBytes = 1 << 16;

}  // namespace

NewFile::NewFile(std::string path, mode_t mode)
    : path_(std::move(path)),
      temporary_path_(path_ + "." + random_hex(4)),
      fd_(open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)) {
  if (!fd_) throw system_error("cannot write " + path_);
}

NewFile::~NewFile() {
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

void NewFile::flush() {
  write_fully(fd_, std::as_bytes(std::span(buffer_)), "cannot write " + path_);
  buffer_.clear();
}

void NewFile::write(std::string_view text) {
  if (buffer_.size() + text.size() > kBufferBytes) flush();
  if (text.size() > kBufferBytes)
    return write_fully(fd_, std::as_bytes(std::span(text)), "cannot write " + path_);
  buffer_ += text;
}

void NewFile::commit() {
  flush();
  if (rename(temporary_path_.c_str(), path_.c_str()) != 0)
    throw system_error("cannot write " + path_);
  temporary_path_.clear();
}

}  // namespace weave
