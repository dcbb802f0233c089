#pragma once

#include <csignal>

#include "base/file.h"
#include "base/words.h"
#include "session/user.h"

namespace weave::session {

// The recorded command. It is our child and not perf's, so that it outlives a perf that fails.
class Workload {
 public:
  // Forks, and waits before exec, so that perf can attach first. If never released, it exits.
  Workload(const Words& command, const std::optional<User>& user, const sigset_t& mask);

  pid_t pid() const { return pid_; }

  // False, having said why, if the command could not be run.
  bool release();
  // Leaves it a zombie, whose totals can still be read.
  bool has_ended() const;
  // Its status, as a shell gives it.
  int reap() const;

 private:
  pid_t pid_;
  Fd channel_;
};

}  // namespace weave::session
