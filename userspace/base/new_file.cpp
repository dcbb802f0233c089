#include "base/new_file.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/text.h"

namespace weave {
namespace {

constexpr size_t kBuffer = 1 << 16;

}  // namespace

NewFile::NewFile(std::string path, mode_t mode)
    : path_(std::move(path)),
      draft_(path_ + "." + random_hex(4)),
      fd_(open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)) {
  if (!fd_) throw system_error("cannot write " + path_);
}

NewFile::~NewFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void NewFile::flush() {
  write_fully(fd_, std::as_bytes(std::span(buffer_)), "cannot write " + path_);
  buffer_.clear();
}

void NewFile::write(std::string_view text) {
  if (buffer_.size() + text.size() > kBuffer) flush();
  if (text.size() > kBuffer)
    return write_fully(fd_, std::as_bytes(std::span(text)), "cannot write " + path_);
  buffer_ += text;
}

void NewFile::commit() {
  flush();
  if (rename(draft_.c_str(), path_.c_str()) != 0) throw system_error("cannot write " + path_);
  draft_.clear();
}

}  // namespace weave
