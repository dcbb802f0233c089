#include "session/child.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "base/text.h"
#include "session/signals.h"

namespace weave::session {
namespace {

// Returns 0 or an errno.
int spawn(const std::vector<std::string>& command, const sigset_t& mask, bool silent,
          pid_t& child) {
  const std::vector<char*> argv = to_argv(command);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (silent) {
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  }
  const int error = posix_spawnp(&child, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  return error;
}

void forward_signals(const Signals& signals, pid_t child) {
  signalfd_siginfo info{};
  while (read(signals.fd.get(), &info, sizeof info) == sizeof info) {
    // The terminal's signals have reached the child already.
    if (info.ssi_signo != SIGCHLD && info.ssi_code != SI_KERNEL) {
      kill(child, static_cast<int>(info.ssi_signo));
    }
  }
}

}  // namespace

pid_t fork_with_channel(int type, Fd& channel) {
  int ends[2];
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) != 0) throw system_error("socketpair");
  Fd parents(ends[0]), childs(ends[1]);
  const pid_t pid = fork();
  if (pid < 0) throw system_error("fork");
  channel = std::move(pid == 0 ? childs : parents);
  return pid;
}

std::vector<char*> to_argv(const std::vector<std::string>& command) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  return argv;
}

int shell_status(int status) {
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

Pipe::Pipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw system_error("pipe");
  out = Fd(ends[0]);
  in = Fd(ends[1]);
}

Ending run_child(const std::vector<std::string>& command, const ChildOptions& options) {
  signal(SIGCHLD, SIG_DFL);  // If it came ignored, the child's status would be thrown away.
  const Signals signals({SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2});
  pid_t child = 0;
  if (const int error = spawn(command, signals.mask_before, options.silent, child)) {
    if (!options.silent) tell(fmt::format("cannot run {}: {}", command[0], strerror(error)));
    return {error == ENOENT ? 127 : 126, false};
  }

  int status = 0;
  const int watched = options.watched != nullptr ? options.watched->get() : -1;
  for (pid_t ended = 0; ended == 0;) {
    std::array<pollfd, 2> fds = {{{signals.fd.get(), POLLIN, 0}, {watched, POLLIN, 0}}};
    poll(fds.data(), fds.size(), -1);
    forward_signals(signals, child);
    ended = waitpid(child, &status, WNOHANG);
    options.on_readable();
  }
  return {shell_status(status), true};
}

}  // namespace weave::session
