#include "record/output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

#include "base/error.h"
#include "perfdata/side_paths.h"

namespace weave::record {
namespace {

using perfdata::side_file_path;

// access() would ask with root's rights, even in a thread that acts as the user.
bool exists(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0;
}

void make_folders(const std::string& folder, const std::optional<User>& owner) {
  std::filesystem::path path;
  for (const auto& part : std::filesystem::path(folder)) {
    path /= part;
    if (mkdir(path.c_str(), 0777) == 0) {
      // Some file systems have no owners, so a failure here is not an error.
      if (owner && lchown(path.c_str(), owner->uid, owner->gid) != 0) continue;
    } else if (errno != EEXIST && !exists(path)) {
      throw system_error("cannot make " + path.string());
    }
  }
}

// Returns a new, locked file at `path`. Root may be writing in someone else's folder, so
// a symbolic link is not followed, and any other file that is there is replaced and not truncated.
Fd create_locked(const std::string& path, const std::string& output) {
  constexpr int kFlags = O_RDWR | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK;
  for (;;) {
    Fd fd(open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0600));
    const bool is_new = static_cast<bool>(fd);
    if (!is_new && errno == EEXIST) {
      fd = Fd(open(path.c_str(), kFlags));
      if (!fd && errno == ENOENT) continue;
    }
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
    if (is_new) return fd;
    if (unlink(path.c_str()) != 0) throw system_error("cannot replace " + path);
  }
}

void rename_or_throw(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0)
    throw system_error("cannot rename " + from + " to " + to);
}

void keep_earlier_recording(const std::string& path) {
  if (!exists(path)) return;
  const std::string old = path + ".old";
  rename_or_throw(path, old);
  // If the earlier recording has no side file, it must not inherit a still older one.
  if (rename(side_file_path(path).c_str(), side_file_path(old).c_str()) != 0)
    unlink(side_file_path(old).c_str());
}

}  // namespace

// Root creates the files as the user, because NFS usually gives root itself no rights. Where the
// user has none, root creates them and hands them over.
OutputFiles::OutputFiles(std::string path, const std::string& folder,
                         const std::optional<User>& owner)
    : user_(owner), path_(std::move(path)), partial_path_(perfdata::partial_path(path_)) {
  if (user_) {
    try {
      user_->with_file_access([&] { create(folder); });
      is_created_by_user_ = true;
      return;
    } catch (const Error&) {
      side_file_.reset();
    }
  }
  create(folder);
  for (const int fd : {side_file_->file().get(), recording_.get()}) {
    // Some file systems have no owners, so a failure here is not an error.
    if (user_ && fchown(fd, user_->uid, user_->gid) != 0) break;
  }
}

// The side file comes first, because its lock is what gives this run the right to both names.
void OutputFiles::create(const std::string& folder) {
  struct stat status {};
  if (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    throw Error("{} is not a plain file, so it is not replaced", path_);
  make_folders(folder, user_);
  const std::string side_path = side_file_path(partial_path_);
  side_file_.emplace(create_locked(side_path, path_), side_path);
  unlink(partial_path_.c_str());
  recording_ = Fd(open(partial_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!recording_) throw system_error("cannot write " + partial_path_);
}

void OutputFiles::with_creators_access(const std::function<void()>& work) const {
  if (!is_created_by_user_) return work();
  try {
    user_->with_file_access(work);
  } catch (const Error&) {
    work();  // In a shared folder, only root may replace what an earlier run of root's has left.
  }
}

void OutputFiles::announce_end() { take_lock(side_file_->file(), perfdata::RecorderLock::kEnding); }

void OutputFiles::commit() {
  bool is_renamed = false;
  with_creators_access([&] {
    // An attempt as the user may have got this far.
    if (!is_renamed) {
      keep_earlier_recording(path_);
      rename_or_throw(partial_path_, path_);
      is_renamed = true;
    }
    rename_or_throw(side_file_path(partial_path_), side_file_path(path_));
  });
}

void OutputFiles::discard() {
  with_creators_access([&] {
    unlink(partial_path_.c_str());
    unlink(side_file_path(partial_path_).c_str());
  });
}

}  // namespace weave::record
