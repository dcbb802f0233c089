#include "base/new_file.h"

#include <fcntl.h>

#include <csignal>

#include "base/error.h"
#include "base/text.h"

namespace weave {
namespace {

constexpr size_t kBufferBytes = 1 << 16;
constexpr int kCreate = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;

// A name beside the path, which is removed at the end of its scope. Until then this thread's
// signals wait, so that Ctrl-C cannot leave the name behind.
class TemporaryName {
 public:
  explicit TemporaryName(const std::string& path) : name_(path + "." + random_hex(4)) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask_before_);
  }
  ~TemporaryName() {
    unlink(name_.c_str());
    pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
  }
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;

  const char* c_str() const { return name_.c_str(); }

 private:
  std::string name_;
  sigset_t mask_before_{};
};

Fd open_nameless_file_beside(const std::string& path, mode_t mode) {
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  if (Fd fd(open(folder.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, mode)); fd) return fd;

  // Some file systems, such as NFS, can only make a file with a name.
  const TemporaryName name(path);
  Fd fd(open(name.c_str(), kCreate, mode));
  if (!fd) throw system_error("cannot write " + path);
  return fd;
}

}  // namespace

NewFile::NewFile(std::string path, mode_t mode)
    : path_(std::move(path)), mode_(mode), fd_(open_nameless_file_beside(path_, mode)) {}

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
  const std::string failure = "cannot write " + path_;
  // A link cannot replace an older file, so the file gets another name first.
  const TemporaryName name(path_);
  const std::string open_file = fmt::format("/proc/self/fd/{}", fd_.get());
  // Only a file from O_TMPFILE can be linked, and only through /proc. Any other is copied.
  if (linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    const Fd copy(open(name.c_str(), kCreate, mode_));
    if (!copy) throw system_error(failure);
    write_fully(copy, Mapping(fd_, failure).bytes(), failure);
  }
  if (rename(name.c_str(), path_.c_str()) != 0) throw system_error(failure);
}

}  // namespace weave
