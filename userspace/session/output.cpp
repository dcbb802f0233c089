#include "session/output.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/stat.h>

#include <filesystem>

#include "emit/adapter_api.h"

namespace weave::session {
namespace {

bool lock_byte(const Fd& fd, int byte) {
  const struct flock lock = {F_WRLCK, SEEK_SET, byte, 1, 0};
  // A file system without locks must not keep anyone from recording.
  return fcntl(fd.get(), F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

// Root may be writing in someone else's folder, so links are not followed.
Fd open_locked(const std::string& path, const std::string& output) {
  for (;;) {
    Fd fd(open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK, 0600));
    if (!fd) throw system_error("cannot write " + path);
    if (!lock_byte(fd, side::kRecordingByte)) {
      throw Error("another 'perf weave record' is already writing {}. Choose another file with -o.",
                  output);
    }
    struct stat opened {
    }, named{};
    if (fstat(fd.get(), &opened) != 0) throw system_error(path);
    // The run that held it may have just renamed it.
    if (lstat(path.c_str(), &named) != 0 || named.st_ino != opened.st_ino) continue;
    if (S_ISREG(opened.st_mode) && opened.st_size == 0 && opened.st_nlink == 1) return fd;
    if (unlink(path.c_str()) != 0) throw system_error("cannot replace " + path);
  }
}

void make_folders(const std::string& folder, const std::optional<User>& owner) {
  std::filesystem::path path;
  for (const auto& part : std::filesystem::path(folder)) {
    path /= part;
    if (mkdir(path.c_str(), 0777) == 0) {
      if (owner && lchown(path.c_str(), owner->uid, owner->gid) != 0) continue;
    } else if (errno != EEXIST && access(path.c_str(), F_OK) != 0) {
      throw system_error("cannot make " + path.string());
    }
  }
}

}  // namespace

Output::Output(const config::Settings& settings, const std::optional<User>& owner)
    : path_(settings.output), partial_(side::partial_path(path_)) {
  struct stat status {};
  if (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    throw Error("{} is not a plain file, so it is not replaced", path_);
  make_folders(settings.output_dir, owner);
  side_ = open_locked(side::path_for(partial_), path_);
  unlink(partial_.c_str());
  recording_ = Fd(open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!recording_) throw system_error("cannot write " + partial_);
  for (const Fd* fd : {&side_, &recording_}) {
    // Some file systems have no owners.
    if (owner && fchown(fd->get(), owner->uid, owner->gid) != 0) break;
  }
}

uint64_t Output::size() const {
  struct stat status {};
  fstat(recording_.get(), &status);
  return static_cast<uint64_t>(status.st_size + side_size_);
}

void Output::append(std::string_view chunks) {
  if (side_size_ == 0 && !chunks.starts_with(side::kMagic)) append(side::header());
  try {
    write_fully(side_, std::as_bytes(std::span(chunks)),
                "cannot write " + side::path_for(partial_));
  } catch (const Error&) {
    if (ftruncate(side_.get(), side_size_) == 0) lseek(side_.get(), side_size_, SEEK_SET);
    throw;
  }
  side_size_ += static_cast<off_t>(chunks.size());
}

// perf's pipe form, with one event. Its id makes the file unlike any other.
void Output::write_empty_recording() {
  constexpr uint32_t kAttrRecord = 64;
  constexpr uint64_t kPipeHeaderSize = 16;
  perf_event_attr attr{};
  attr.type = PERF_TYPE_SOFTWARE;
  attr.size = PERF_ATTR_SIZE_VER5;
  attr.config = PERF_COUNT_SW_DUMMY;
  attr.sample_period = 1;
  attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  const std::string body =
      side::bytes_of(attr).substr(0, attr.size) + side::bytes_of(clock_ns(CLOCK_REALTIME));
  const perf_event_header header = {kAttrRecord, 0,
                                    static_cast<uint16_t>(sizeof header + body.size())};
  const std::string all =
      "PERFILE2" + side::bytes_of(kPipeHeaderSize) + side::bytes_of(header) + body;
  if (ftruncate(recording_.get(), 0) != 0) throw system_error("cannot write " + partial_);
  write_fully(recording_, std::as_bytes(std::span(all)), "cannot write " + partial_);
}

void Output::announce_end() { lock_byte(side_, side::kEndingByte); }

void Output::commit() {
  const auto move = [](const std::string& from, const std::string& to) {
    if (rename(from.c_str(), to.c_str()) != 0)
      throw system_error("cannot rename " + from + " to " + to);
  };
  if (const std::string old = path_ + ".old"; access(path_.c_str(), F_OK) == 0) {
    move(path_, old);
    if (rename(side::path_for(path_).c_str(), side::path_for(old).c_str()) != 0)
      unlink(side::path_for(old).c_str());
  }
  move(partial_, path_);
  move(side::path_for(partial_), side::path_for(path_));
}

}  // namespace weave::session
