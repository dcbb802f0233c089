#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file.h"

namespace weave::session {

struct Pipe {
  Pipe();
  Fd out, in;  // What goes in comes out.
};

// Returns the child's pid, or 0 in the child. Each gets its end of a socket pair of that type.
pid_t fork_with_channel(int type, Fd& channel);

// Points into `command`.
std::vector<char*> to_argv(const std::vector<std::string>& command);
int shell_status(int wait_status);

struct ChildOptions {
  bool silent = false;  // Its stdout and stderr go nowhere.
  // Called whenever `watched` is readable, and once more after the child has ended.
  const Fd* watched = nullptr;
  std::function<void()> on_readable = [] {};
};

struct Ending {
  int status;  // As a shell gives it.
  bool started;
};

// Runs a command to its end. Signals sent to us go to it, so Ctrl-C ends it and not us.
Ending run_child(const std::vector<std::string>& command, const ChildOptions& options = {});

}  // namespace weave::session
