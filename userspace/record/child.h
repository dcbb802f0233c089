// Starts child processes and waits for them.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/file.h"

namespace weave::record {

// The exit statuses that a shell gives when it cannot run a command.
inline constexpr int kStatusCannotExecute = 126;
inline constexpr int kStatusNotFound = 127;

// Turns a status from wait() into the exit status that a shell would report.
int shell_status(int wait_status);

// Returns false for a process that has exited, even if it has not been reaped.
bool is_running(uint32_t pid);

// Returns the file that the shell would run, or `program` unchanged if there is none.
std::string find_on_path(const std::string& program);

// Returns the array that exec() takes. It points into `command`.
std::vector<char*> to_argv(const std::vector<std::string>& command);

// Forks, and gives each process its end of a socket pair of that type in `channel`. Returns the
// child's pid, or 0 in the child. Throws Error.
pid_t fork_with_channel(int socket_type, Fd& channel);

// poll() ignores the entry if `fd` is negative.
inline pollfd poll_for_input(int fd) { return {.fd = fd, .events = POLLIN, .revents = 0}; }

struct ChildOptions {
  bool silent = false;  // Discards the child's stdout and stderr.
  // on_readable() is called at least whenever `watched` is readable, and after the child has ended.
  const Fd* watched = nullptr;
  std::function<void()> on_readable = nullptr;
};

struct ChildResult {
  int status;  // The exit status that a shell would report.
  bool started;
};

// Runs a command to its end. Signals that are sent to us go on to it, so Ctrl-C ends it and not us.
ChildResult run_child(const std::vector<std::string>& command, const ChildOptions& options = {});

// Runs a command beside us in order to read what it prints. Its stderr is discarded.
class ChildOutput {
 public:
  // Throws Error if there is no descriptor left.
  explicit ChildOutput(const std::vector<std::string>& command);
  ChildOutput(const ChildOutput&) = delete;
  ~ChildOutput();

  // Waits for the end of the output. It is empty if the command could not be run.
  std::string read_all() const { return weave::read_all(output_, "a child's output"); }

 private:
  pid_t pid_ = 0;
  Fd output_;
};

}  // namespace weave::record
