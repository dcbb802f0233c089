#include "session/containers.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/elf_file.h"
#include "base/error.h"
#include "base/side_format.h"
#include "base/words.h"
#include "emit/adapter_api.h"

namespace weave::session {
namespace {

constexpr off_t kLargestBinary = 64 << 20, kLargestInAll = 512 << 20;
constexpr size_t kMostFiles = 512;
constexpr uint64_t kRecheckNs = 1'000'000'000, kYoungNs = 3 * kRecheckNs;

bool is_same(const std::string& one, const char* other) {
  struct stat a {
  }, b{};
  return stat(one.c_str(), &a) != 0 || stat(other, &b) != 0 ||
         (a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}

// A link in a container must not lead out of it, and we must not copy what its user cannot read.
Fd open_within(const Fd& root, const std::string& path, uid_t user) {
  const open_how how = {O_RDONLY | O_CLOEXEC | O_NONBLOCK, 0,
                        RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
  Fd fd(static_cast<int>(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
  struct stat status {};
  const bool usable = fd && fstat(fd.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                      status.st_size <= kLargestBinary &&
                      (status.st_uid == user || (status.st_mode & S_IROTH) != 0);
  return usable ? std::move(fd) : Fd();
}

}  // namespace

void Containers::note_activity(uint32_t pid) {
  const std::lock_guard lock(mutex_);
  active_.insert(pid);
}

void Containers::look() {
  std::set<uint32_t> active;
  {
    const std::lock_guard lock(mutex_);
    active.swap(active_);
  }
  const uint64_t now = now_ns();
  std::erase_if(checked_at_, [&](const auto& entry) {
    return now - entry.second > kYoungNs && !active.contains(entry.first);
  });
  for (const uint32_t pid : active) {
    // A young process is still loading its libraries, or entering its container.
    const auto [entry, is_new] = checked_at_.try_emplace(pid, now);
    if (now - entry->second > kYoungNs) {
      if (now - entry->second < kYoungNs + kRecheckNs) continue;
      entry->second = now - kYoungNs;
    }
    if (!is_same(fmt::format("/proc/{}/ns/mnt", pid), "/proc/self/ns/mnt") ||
        !is_same(fmt::format("/proc/{}/root", pid), "/"))
      look_into(pid);
  }
}

void Containers::look_into(uint32_t pid) {
  const std::string folder = fmt::format("/proc/{}", pid);
  const Fd root(open((folder + "/root").c_str(), O_PATH | O_CLOEXEC));
  struct stat owner {};
  if (!root || stat(folder.c_str(), &owner) != 0) return;
  // After a chroot, the list of maps has the paths as we would see them.
  std::string prefix(PATH_MAX, '\0');
  prefix.resize(static_cast<size_t>(
      std::max<ssize_t>(readlink((folder + "/root").c_str(), prefix.data(), prefix.size()), 0)));

  for (const std::string& line : split(read_value(folder + "/maps"), "\n")) {
    const Words fields = split(line, " ");
    if (fields.size() < 6 || fields[1].find('x') == std::string::npos || fields[5][0] != '/' ||
        binaries_.size() >= kMostFiles)
      continue;
    const auto [entry, is_new] = binaries_.try_emplace(fields[3] + fields[4]);
    std::string path = line.substr(line.find('/'));
    if (prefix.size() > 1 && path.starts_with(prefix + "/")) path.erase(0, prefix.size());
    const bool is_ours_too = access(path.c_str(), F_OK) == 0 &&
                             is_same(fmt::format("{}/root{}", folder, path), path.c_str());
    if (is_new && !is_ours_too) entry->second = open_within(root, path, owner.st_uid);
  }
  for (const std::string& line : split(read_value(folder + "/status"), "\n")) {
    if (!line.starts_with("NSpid:") || perf_maps_.contains(pid) || perf_maps_.size() >= kMostFiles)
      continue;
    if (Fd map = open_within(root, fmt::format("/tmp/perf-{}.map", split(line, "\t").back()),
                             owner.st_uid))
      perf_maps_[pid] = std::move(map);
  }
}

void Containers::save(const std::function<void(std::string_view)>& append) const {
  for (const auto& [pid, fd] : perf_maps_)
    append(
        side::chunk(side::kPerfMap, side::pair(std::to_string(pid), read_all(fd, "a perf map"))));
  off_t room = kLargestInAll;
  for (const auto& [inode, fd] : binaries_) {
    const std::string image = fd ? read_all(fd, "a container's binary") : "";
    const auto elf = ElfFile::from_memory(image);
    if (!elf || elf->build_id().empty() || (room -= static_cast<off_t>(image.size())) < 0) continue;
    append(side::chunk(side::kBinary, side::pair(elf->build_id(), image)));
  }
}

}  // namespace weave::session
