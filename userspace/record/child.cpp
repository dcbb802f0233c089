#include "record/child.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>

#include "base/signals.h"
#include "base/strings.h"
#include "base/text.h"
#include "counters/sources/processes.h"

namespace weave::record {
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
    // A signal from the terminal goes to the whole process group, so the child has it already.
    if (info.ssi_signo != SIGCHLD && info.ssi_code != SI_KERNEL) {
      kill(child, static_cast<int>(info.ssi_signo));
    }
  }
}

}  // namespace

bool is_running(uint32_t pid) {
  const auto stat = sources::read_process_stat(pid);
  // A process whose main thread has exited shows as a zombie even while its other threads run.
  return stat && (stat->state != 'Z' || list_folder(fmt::format("/proc/{}/task", pid)).size() > 1);
}

std::string find_on_path(const std::string& program) {
  const char* path = getenv("PATH");
  if (program.find('/') != std::string::npos || path == nullptr) return program;
  for (std::string_view folders = path; !folders.empty();) {
    const std::string_view folder = take_until(folders, ':');
    std::string candidate = fmt::format("{}/{}", folder.empty() ? "." : folder, program);
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return program;
}

pid_t fork_with_channel(int socket_type, Fd& channel) {
  int ends[2];
  if (socketpair(AF_UNIX, socket_type | SOCK_CLOEXEC, 0, ends) != 0)
    throw system_error("socketpair");
  Fd parent_end(ends[0]), child_end(ends[1]);
  const pid_t pid = fork();
  if (pid < 0) throw system_error("fork");
  channel = std::move(pid == 0 ? child_end : parent_end);
  return pid;
}

std::vector<char*> to_argv(const std::vector<std::string>& command) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& argument : command) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  return argv;
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

ChildResult run_child(const std::vector<std::string>& command, const ChildOptions& options) {
  // If we inherited SIGCHLD as ignored, the kernel would discard the child's exit status.
  signal(SIGCHLD, SIG_DFL);
  const Signals signals({SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2});
  pid_t child = 0;
  if (const int error = spawn(command, signals.mask_before, options.silent, child)) {
    if (!options.silent)
      print_message(fmt::format("cannot run {}: {}", command[0], strerror(error)));
    return {.status = error == ENOENT ? kStatusNotFound : kStatusCannotExecute, .started = false};
  }

  int status = 0;
  const int watched = options.watched != nullptr ? options.watched->get() : -1;
  for (pid_t ended = 0; ended == 0;) {
    std::array<pollfd, 2> fds = {poll_for_input(signals.fd.get()), poll_for_input(watched)};
    poll(fds.data(), fds.size(), -1);
    forward_signals(signals, child);
    ended = waitpid(child, &status, WNOHANG);
    if (options.on_readable) options.on_readable();
  }
  return {.status = shell_status(status), .started = true};
}

ChildOutput::ChildOutput(const std::vector<std::string>& command) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw system_error("pipe");
  output_ = Fd(ends[0]);
  const Fd write_end(ends[1]);
  const std::vector<char*> argv = to_argv(command);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, write_end.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  if (posix_spawnp(&pid_, argv[0], &actions, nullptr, argv.data(), environ) != 0) pid_ = 0;
  posix_spawn_file_actions_destroy(&actions);
}

ChildOutput::~ChildOutput() {
  output_ = Fd();
  if (pid_ != 0) TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

}  // namespace weave::record
