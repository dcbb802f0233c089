// Puts the job in a cgroup of its own, so that perf can record it with one event on each CPU.
// Otherwise each thread inherits an event for each CPU, and the kernel walks all of those at every
// context switch. A cgroup also stays with a process that runs a setuid program.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/file.h"

namespace weave::record {

// The new cgroup is a child of the one that the job is in, so all of the job's limits still hold.
class JobCgroup {
 public:
  // Moves these processes and their descendants. Also removes the cgroups that killed runs have
  // left beside the new one. Throws Error.
  explicit JobCgroup(const std::vector<uint32_t>& pids);
  // Moves back the processes that are still there.
  ~JobCgroup();
  JobCgroup(const JobCgroup&) = delete;
  JobCgroup& operator=(const JobCgroup&) = delete;

  // This is the name that perf's -G takes.
  const std::string& name() const { return name_; }

  // Tells whether a living process has moved to a cgroup that is not within ours.
  bool has_left(uint32_t pid) const;

 private:
  void create();
  void move_in(const std::vector<uint32_t>& pids);

  std::string parent_;  // A folder.
  std::string leaf_;
  std::string name_;
  std::string origin_;  // The parent, as /proc/PID/cgroup names it.
  Fd lock_;             // Tells other runs that the cgroup is in use.
};

}  // namespace weave::record
