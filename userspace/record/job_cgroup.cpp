#include "record/job_cgroup.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <mntent.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/strings.h"
#include "base/text.h"
#include "counters/sources/processes.h"
#include "record/child.h"

namespace weave::record {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kPrefix = "perf-weave.";
// A process may fork while we move it, so moving takes more than one pass.
constexpr int kMaxPasses = 20;

// Finds the hierarchy as perf does: that of version 1 for perf_event, or else the unified one.
std::string find_mount_point() {
  std::string found;
  FILE* mounts = setmntent("/proc/mounts", "re");
  if (mounts == nullptr) throw system_error("/proc/mounts");
  while (const mntent* mount = getmntent(mounts)) {
    const std::string_view type = mount->mnt_type;
    const bool is_version_1 = type == "cgroup" && hasmntopt(mount, "perf_event") != nullptr;
    if (is_version_1 || type == "cgroup2") found = mount->mnt_dir;
    if (is_version_1) break;
  }
  endmntent(mounts);
  if (found.empty()) throw Error("no cgroup file system is mounted");
  return found;
}

// Each line is "NUMBER:CONTROLLERS:PATH", and the unified hierarchy lists no controllers.
std::string cgroup_of(uint32_t pid) {
  std::string unified;
  for (const std::string& line : split(read_value(fmt::format("/proc/{}/cgroup", pid)), "\n")) {
    std::string_view rest = line;
    take_until(rest, ':');
    const std::string_view controllers = take_until(rest, ':');
    if (controllers.find("perf_event") != std::string_view::npos) return std::string(rest);
    if (controllers.empty()) unified = rest;
  }
  return unified;
}

std::vector<std::string> processes_in(const std::string& folder) {
  return split(read_value(folder + "/cgroup.procs"), "\n");
}

// If it returns false, errno says why.
bool move_process(const std::string& pid, const std::string& folder) {
  const Fd list(open((folder + "/cgroup.procs").c_str(), O_WRONLY | O_CLOEXEC));
  return list && write(list.get(), pid.data(), pid.size()) >= 0;
}

// Returns a closed descriptor if another run holds the lock for longer than `patience`.
Fd lock_folder(const std::string& folder, std::chrono::milliseconds patience = {}) {
  Fd fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (; fd && flock(fd.get(), LOCK_EX | LOCK_NB) != 0; patience -= 1ms) {
    if (patience <= 0ms) return Fd();
    std::this_thread::sleep_for(1ms);
  }
  return fd;
}

// A process that is exiting cannot be moved, and keeps its cgroup busy for a moment.
void dissolve(const std::string& parent, const std::string& leaf) {
  const std::string folder = fmt::format("{}/{}", parent, leaf);
  for (int pass = 0; pass < kMaxPasses && rmdir(folder.c_str()) != 0 && errno == EBUSY; ++pass) {
    for (const std::string& pid : processes_in(folder)) move_process(pid, parent);
    std::this_thread::sleep_for(pass * 1ms);
  }
}

// A cgroup may lack the perf_event controller: the kernel can be built without it, a container may
// not have its hierarchy, and the unified hierarchy gets it only once some controller is enabled.
void check_that_perf_can_follow(const Fd& cgroup) {
  perf_event_attr attr{};
  attr.size = PERF_ATTR_SIZE_VER5;
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_DUMMY;
  attr.disabled = 1;
  const Fd event(
      static_cast<int>(syscall(SYS_perf_event_open, &attr, cgroup.get(), sched_getcpu(),
                               /*group_fd=*/-1, PERF_FLAG_PID_CGROUP | PERF_FLAG_FD_CLOEXEC)));
  if (!event) throw system_error("cannot open a perf event for a new cgroup");
}

}  // namespace

JobCgroup::JobCgroup(const std::vector<uint32_t>& pids)
    : leaf_(std::string(kPrefix) + random_hex(4)), origin_(cgroup_of(pids.at(0))) {
  // In a container without a cgroup namespace, what is mounted is the container's own cgroup.
  const std::string mount_point = find_mount_point();
  for (const std::string& path : {origin_ == "/" ? "" : origin_, std::string()}) {
    const std::vector<std::string> processes = processes_in(mount_point + path);
    if (std::ranges::count(processes, std::to_string(pids[0])) == 0) continue;
    parent_ = mount_point + path;
    name_ = fmt::format("{}/{}", path, leaf_).substr(1);
    break;
  }
  if (parent_.empty() || name_.find(',') != std::string::npos)
    throw Error("the job's cgroup is not under {}", mount_point);

  create();
  try {
    check_that_perf_can_follow(lock_);
    move_in(pids);
  } catch (const Error&) {
    dissolve(parent_, leaf_);
    throw;
  }
}

JobCgroup::~JobCgroup() { dissolve(parent_, leaf_); }

// Without the parent's lock, one run could remove a cgroup that another has yet to lock.
void JobCgroup::create() {
  const Fd parent_lock = lock_folder(parent_, 2s);
  for (const std::string& name : list_folder(parent_)) {
    if (!parent_lock || !name.starts_with(kPrefix)) continue;
    if (const Fd abandoned = lock_folder(fmt::format("{}/{}", parent_, name)))
      dissolve(parent_, name);
  }
  const std::string folder = fmt::format("{}/{}", parent_, leaf_);
  if (mkdir(folder.c_str(), 0755) != 0) throw system_error("cannot make a cgroup in " + parent_);
  lock_ = lock_folder(folder);
}

void JobCgroup::move_in(const std::vector<uint32_t>& pids) {
  const std::string folder = fmt::format("{}/{}", parent_, leaf_);
  for (int pass = 0, moved = 1; pass < kMaxPasses && moved > 0; ++pass) {
    moved = 0;
    for (const auto& [pid, depth] : sources::living_members({.roots = pids})) {
      if (!has_left(pid)) continue;
      if (cgroup_of(pid) != origin_) throw Error("the job's processes are in different cgroups");
      if (!move_process(std::to_string(pid), folder) && errno != ESRCH)
        throw system_error("cannot move the job to " + folder);
      ++moved;
    }
  }
}

bool JobCgroup::has_left(uint32_t pid) const {
  return cgroup_of(pid).find(leaf_) == std::string::npos && is_running(pid);
}

}  // namespace weave::record
