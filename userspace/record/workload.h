// The command that is recorded or counted. It is our child and not perf's, so that it runs on if
// perf fails.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/strings.h"
#include "record/user.h"

namespace weave::record {

class Workload {
 public:
  // Forks a child that waits before its exec, so that perf can attach first. The child exits if it
  // is never released. The command starts with that signal mask. Throws Error.
  Workload(const std::vector<std::string>& command, const std::optional<User>& user,
           const sigset_t& signal_mask);

  pid_t pid() const { return pid_; }

  // Lets the child exec the command. If that fails, the child prints why and this returns false.
  bool release();
  // This does not reap the child, so that its final totals can still be read from /proc.
  bool has_ended() const;
  // Returns what reap() will, or nothing if the child still runs.
  std::optional<int> status() const;
  // Waits for the child, and returns its exit status as a shell would.
  int reap() const;

 private:
  pid_t pid_;
  Fd channel_;
};

}  // namespace weave::record
