#include "record/container_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <climits>

#include "base/clock.h"
#include "base/elf_file.h"
#include "base/error.h"
#include "base/strings.h"

namespace weave::record {
namespace {

constexpr off_t kMaxFileSize = 64 << 20;
constexpr off_t kMaxTotalBinarySize = 512 << 20;
constexpr size_t kMaxFilesOfEachKind = 512;

constexpr uint64_t kStartUpNs = 3'000'000'000;
constexpr uint64_t kRecheckIntervalNs = 1'000'000'000;

// Returns false if either path cannot be examined.
bool are_different_files(const std::string& one, const std::string& other) {
  struct stat first {};
  struct stat second {};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 &&
         (first.st_dev != second.st_dev || first.st_ino != second.st_ino);
}

bool is_in_container(const std::string& proc_folder) {
  return are_different_files(proc_folder + "/ns/mnt", "/proc/self/ns/mnt") ||
         are_different_files(proc_folder + "/root", "/");
}

std::string read_link(const std::string& path) {
  std::string target(PATH_MAX, '\0');
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  target.resize(size < 0 ? 0 : static_cast<size_t>(size));
  return target;
}

}  // namespace

struct ContainerFiles::Process {
  uint32_t pid;
  std::string proc_folder;
  Fd root;
  uid_t user;

  // We may be root, and the container's contents are not trusted. So no link is followed, since it
  // could lead out of the container, and no file is opened that the process's user could not read.
  Fd open_file(const std::string& path) const {
    const open_how how = {.flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK,
                          .mode = 0,
                          .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
    Fd fd(static_cast<int>(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
    struct stat status {};
    const bool usable = fd && fstat(fd.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                        status.st_size <= kMaxFileSize &&
                        (status.st_uid == user || (status.st_mode & S_IROTH) != 0);
    return usable ? std::move(fd) : Fd();
  }
};

ContainerFiles::ContainerFiles(bool with_binaries) : with_binaries_(with_binaries) {}
ContainerFiles::~ContainerFiles() = default;

// A process that is starting up may still be entering its container or loading libraries, so it is
// due whenever it is active. After that it is due once per recheck interval. To time the interval,
// each recheck sets the process's age back to the end of its start-up.
bool ContainerFiles::is_due(uint32_t pid, uint64_t now) {
  uint64_t& aged_from = aged_from_.try_emplace(pid, now).first->second;
  const uint64_t age = now - aged_from;
  if (age <= kStartUpNs) return true;
  if (age < kStartUpNs + kRecheckIntervalNs) return false;
  aged_from = now - kStartUpNs;
  return true;
}

void ContainerFiles::open_new_files(const std::set<uint32_t>& active_pids) {
  const uint64_t now = now_ns();
  // We are not told when a process exits, so those that have gone quiet are forgotten.
  std::erase_if(aged_from_, [&](const auto& entry) {
    return now - entry.second > kStartUpNs && !active_pids.contains(entry.first);
  });

  for (const uint32_t pid : active_pids) {
    if (!is_due(pid, now)) continue;
    const std::string folder = fmt::format("/proc/{}", pid);
    if (!is_in_container(folder)) continue;
    Fd root(open((folder + "/root").c_str(), O_PATH | O_CLOEXEC));
    struct stat status {};
    if (!root || stat(folder.c_str(), &status) != 0) continue;
    const Process process = {
        .pid = pid, .proc_folder = folder, .root = std::move(root), .user = status.st_uid};
    if (with_binaries_) open_binaries(process);
    open_perf_map(process);
  }
}

void ContainerFiles::open_binaries(const Process& process) {
  enum MapsField { kAddresses, kPermissions, kOffset, kDevice, kInode, kPath, kFieldCount };
  const std::string root_link = process.proc_folder + "/root";
  const std::string root_path = read_link(root_link);

  for (const std::string& line : split(read_value(process.proc_folder + "/maps"), "\n")) {
    const std::vector<std::string> fields = split(line, " ");
    const bool is_executable_file = fields.size() >= kFieldCount &&
                                    fields[kPermissions].find('x') != std::string::npos &&
                                    fields[kPath][0] == '/';
    if (!is_executable_file || binaries_.size() >= kMaxFilesOfEachKind) continue;
    const auto [entry, is_new] = binaries_.try_emplace(fields[kDevice] + fields[kInode]);
    if (!is_new) continue;

    // The path may contain spaces. After a chroot, it also starts with the path of the new root.
    std::string path = line.substr(line.find('/'));
    if (root_path.size() > 1 && path.starts_with(root_path + "/")) path.erase(0, root_path.size());
    // A report can find by itself a file that the host has at the same path.
    const bool is_on_host =
        access(path.c_str(), F_OK) == 0 && !are_different_files(root_link + path, path);
    if (!is_on_host) entry->second = process.open_file(path);
  }
}

// A process names its perf map by the pid that it has inside its own pid namespace. That is the
// last number on the NSpid line.
void ContainerFiles::open_perf_map(const Process& process) {
  if (perf_maps_.contains(process.pid) || perf_maps_.size() >= kMaxFilesOfEachKind) return;
  for (const std::string& line : split(read_value(process.proc_folder + "/status"), "\n")) {
    if (!line.starts_with("NSpid:")) continue;
    if (Fd map = process.open_file(fmt::format("/tmp/perf-{}.map", split(line, "\t").back())))
      perf_maps_[process.pid] = std::move(map);
  }
}

void ContainerFiles::save(const std::function<void(const perfdata::SideChunks&)>& append) const {
  for (const auto& [pid, fd] : perf_maps_) {
    perfdata::SideChunks chunk;
    chunk.add_perf_map(pid, read_all(fd, "a perf map"));
    append(chunk);
  }
  off_t total_size = 0;
  for (const auto& [device_and_inode, fd] : binaries_) {
    if (!fd) continue;
    const std::string contents = read_all(fd, "a container's binary");
    // A report looks a binary up by its build id, so one without an id is of no use.
    const auto elf = ElfFile::from_memory(contents);
    if (!elf || elf->build_id().empty()) continue;
    total_size += static_cast<off_t>(contents.size());
    if (total_size > kMaxTotalBinarySize) continue;
    perfdata::SideChunks chunk;
    chunk.add_binary(elf->build_id(), contents);
    append(chunk);
  }
}

}  // namespace weave::record
