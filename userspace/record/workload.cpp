#include "record/workload.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/text.h"
#include "record/child.h"

namespace weave::record {
namespace {

// Runs in the child. It waits for one byte from the parent, and sends one back only if it fails.
[[noreturn]] void run_when_released(const Fd& channel, const std::vector<std::string>& command,
                                    const std::optional<User>& user, const sigset_t& signal_mask) {
  int status = kStatusCannotExecute;
  try {
    if (user) user->become();
    char release = 0;
    if (TEMP_FAILURE_RETRY(read(channel.get(), &release, 1)) != 1) _exit(status);
    sigprocmask(SIG_SETMASK, &signal_mask, nullptr);
    execvp(command[0].c_str(), to_argv(command).data());
    if (errno == ENOENT) status = kStatusNotFound;
    throw system_error("cannot run " + command[0]);
  } catch (const Error& error) {
    print_message(error.what());
  }
  send(channel.get(), "!", 1, MSG_NOSIGNAL);
  _exit(status);
}

}  // namespace

Workload::Workload(const std::vector<std::string>& command, const std::optional<User>& user,
                   const sigset_t& signal_mask) {
  pid_ = fork_with_channel(SOCK_STREAM, channel_);
  if (pid_ == 0) run_when_released(channel_, command, user, signal_mask);
}

// A successful exec closes the child's end of the channel, so we read the end of the file.
bool Workload::release() {
  const Fd channel = std::move(channel_);
  char failure = 0;
  return send(channel.get(), "!", 1, MSG_NOSIGNAL) == 1 &&
         TEMP_FAILURE_RETRY(read(channel.get(), &failure, 1)) == 0;
}

bool Workload::has_ended() const {
  siginfo_t info{};
  return waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

std::optional<int> Workload::status() const {
  constexpr int kSignalBase = 128;
  siginfo_t info{};
  waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT);
  if (info.si_pid == 0) return std::nullopt;
  return info.si_code == CLD_EXITED ? info.si_status : kSignalBase + info.si_status;
}

int Workload::reap() const {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  return shell_status(status);
}

}  // namespace weave::record
