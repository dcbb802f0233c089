#include "record/output.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

#include "base/clock.h"
#include "base/error.h"
#include "config/settings.h"
#include "perfdata/format.h"
#include "perfdata/side_paths.h"

namespace weave::record {
namespace {

using perfdata::side_file_path;

void make_folders(const std::string& folder, const std::optional<User>& owner) {
  std::filesystem::path path;
  for (const auto& part : std::filesystem::path(folder)) {
    path /= part;
    if (mkdir(path.c_str(), 0777) == 0) {
      // Some file systems have no owners, so a failure here is not an error.
      if (owner && lchown(path.c_str(), owner->uid, owner->gid) != 0) continue;
    } else if (errno != EEXIST && access(path.c_str(), F_OK) != 0) {
      throw system_error("cannot make " + path.string());
    }
  }
}

// Returns a locked, empty, regular file at `path`. Root may be writing in someone else's folder, so
// a symbolic link is not followed, and any other file that is there is replaced and not truncated.
Fd create_locked(const std::string& path, const std::string& output) {
  for (;;) {
    Fd fd(open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK, 0600));
    if (!fd) throw system_error("cannot write " + path);
    if (!take_lock(fd, perfdata::RecorderLock::kRecording)) {
      throw Error("another 'perf weave record' is already writing {}. Choose another file with -o.",
                  output);
    }
    struct stat opened {};
    if (fstat(fd.get(), &opened) != 0) throw system_error(path);
    // Another run may have renamed the file between our open and our lock. If so, start again.
    struct stat at_path {};
    if (lstat(path.c_str(), &at_path) != 0 || at_path.st_ino != opened.st_ino) continue;
    if (S_ISREG(opened.st_mode) && opened.st_size == 0 && opened.st_nlink == 1) return fd;
    if (unlink(path.c_str()) != 0) throw system_error("cannot replace " + path);
  }
}

// The side file comes first, because its lock is what gives this run the right to both names.
perfdata::SideWriter claim_output(const config::Settings& settings,
                                  const std::optional<User>& owner) {
  struct stat status {};
  if (stat(settings.output.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    throw Error("{} is not a plain file, so it is not replaced", settings.output);
  make_folders(settings.output_dir, owner);
  const std::string path = side_file_path(perfdata::partial_path(settings.output));
  return {create_locked(path, settings.output), path};
}

// Returns a recording in perf's pipe form that has one event and no samples.
std::string empty_recording() {
  perf_event_attr attr{};
  attr.type = PERF_TYPE_SOFTWARE;
  attr.size = PERF_ATTR_SIZE_VER5;
  attr.config = PERF_COUNT_SW_DUMMY;
  attr.sample_period = 1;
  attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  // With the time as the event's id, each such recording has a fingerprint of its own.
  const uint64_t event_id = clock_ns(CLOCK_REALTIME);
  const perf_event_header header = {
      .type = perfdata::kRecordAttr,
      .misc = 0,
      .size = static_cast<uint16_t>(sizeof header + attr.size + sizeof event_id)};

  std::string bytes;
  const auto append = [&](const void* data, size_t size) {
    bytes.append(static_cast<const char*>(data), size);
  };
  append(&perfdata::kMagic, sizeof perfdata::kMagic);
  append(&perfdata::kPipeHeaderSize, sizeof perfdata::kPipeHeaderSize);
  append(&header, sizeof header);
  append(&attr, attr.size);
  append(&event_id, sizeof event_id);
  return bytes;
}

void rename_or_throw(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0)
    throw system_error("cannot rename " + from + " to " + to);
}

}  // namespace

OutputFiles::OutputFiles(const config::Settings& settings, const std::optional<User>& owner)
    : path_(settings.output),
      partial_path_(perfdata::partial_path(path_)),
      side_file_(claim_output(settings, owner)) {
  unlink(partial_path_.c_str());
  recording_ = Fd(open(partial_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!recording_) throw system_error("cannot write " + partial_path_);
  for (const int fd : {side_file_.file().get(), recording_.get()}) {
    // Some file systems have no owners, so a failure here is not an error.
    if (owner && fchown(fd, owner->uid, owner->gid) != 0) break;
  }
}

uint64_t OutputFiles::total_size() const {
  struct stat status {};
  fstat(recording_.get(), &status);
  return static_cast<uint64_t>(status.st_size + side_file_.size());
}

void OutputFiles::write_empty_recording() {
  const std::string bytes = empty_recording();
  if (ftruncate(recording_.get(), 0) != 0) throw system_error("cannot write " + partial_path_);
  write_fully(recording_, std::as_bytes(std::span(bytes)), "cannot write " + partial_path_);
}

void OutputFiles::announce_end() { take_lock(side_file_.file(), perfdata::RecorderLock::kEnding); }

void OutputFiles::commit() {
  if (access(path_.c_str(), F_OK) == 0) {
    const std::string old = path_ + ".old";
    rename_or_throw(path_, old);
    // If the earlier recording has no side file, it must not inherit a still older one.
    if (rename(side_file_path(path_).c_str(), side_file_path(old).c_str()) != 0)
      unlink(side_file_path(old).c_str());
  }
  rename_or_throw(partial_path_, path_);
  rename_or_throw(side_file_path(partial_path_), side_file_path(path_));
}

}  // namespace weave::record
