#include "record/perf_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "record/child.h"

namespace weave::record {
namespace {

// perf reads a command only when all of its rings are empty. Under overload they never are, so we
// cannot always wait for it to obey.
constexpr std::chrono::milliseconds kAckTimeout{2000};

struct Pipe {
  Pipe() {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) throw system_error("pipe");
    read_end = Fd(ends[0]);
    write_end = Fd(ends[1]);
  }

  Fd read_end;
  Fd write_end;
};

// The user is not shown perf's replies to our commands, nor what our own summary says better.
bool is_routine(std::string_view line) {
  for (const std::string_view start :
       {"Events enabled", "Events disabled", "Event dummy", "failed: can't find 'dummy",
        "[ perf record: Woken up", "[ perf record: Captured and wrote"}) {
    if (line.starts_with(start)) return true;
  }
  return line.empty();
}

// Runs in the forked child.
[[noreturn]] void exec_perf(const std::vector<char*>& argv, const Fd& commands, const Fd& acks,
                            const Fd& messages) {
  // In a process group of its own, perf does not get Ctrl-C, and so sees the command's last
  // records.
  setpgid(0, 0);
  // If we are killed, perf still completes its file.
  prctl(PR_SET_PDEATHSIG, SIGINT);
  // With these two blocked, a write that fails gives perf an error instead of killing it.
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGPIPE);
  sigaddset(&mask, SIGXFSZ);
  sigprocmask(SIG_SETMASK, &mask, nullptr);

  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(messages.get(), STDOUT_FILENO);
  dup2(messages.get(), STDERR_FILENO);
  // The control pipes must stay open across the exec.
  fcntl(commands.get(), F_SETFD, 0);
  fcntl(acks.get(), F_SETFD, 0);
  execvp(argv[0], argv.data());
  perror(argv[0]);
  _exit(kStatusNotFound);
}

// Returns "" if perf has completed its file.
std::string describe_failure(int wait_status) {
  if (!WIFSIGNALED(wait_status)) {
    if (wait_status == 0) return "";
    return fmt::format("perf failed with status {}", WEXITSTATUS(wait_status));
  }
  // perf catches these two, completes its file, and then raises them again.
  if (WTERMSIG(wait_status) == SIGINT || WTERMSIG(wait_status) == SIGTERM) return "";
  return fmt::format("perf was killed ({})", strsignal(WTERMSIG(wait_status)));
}

}  // namespace

PerfProcess::PerfProcess(std::vector<std::string> argv) {
  Pipe commands, acks, messages;
  // "-D -1" starts perf with its events disabled.
  argv.insert(argv.begin() + 2,
              {"-D", "-1",
               fmt::format("--control=fd:{},{}", commands.read_end.get(), acks.write_end.get())});
  const std::vector<char*> exec_argv = to_argv(argv);
  pid_ = fork();
  if (pid_ < 0) throw system_error("fork");
  if (pid_ == 0) exec_perf(exec_argv, commands.read_end, acks.write_end, messages.write_end);
  commands_ = std::move(commands.write_end);
  acks_ = std::move(acks.read_end);
  messages_ = std::move(messages.read_end);
  fcntl(acks_.get(), F_SETFL, O_NONBLOCK);
  fcntl(messages_.get(), F_SETFL, O_NONBLOCK);
}

PerfProcess::~PerfProcess() { stop(); }

void PerfProcess::forward_messages() {
  std::array<char, 4096> buffer{};
  while (messages_) {
    const ssize_t size = read(messages_.get(), buffer.data(), buffer.size());
    if (size < 0) return;
    if (size == 0) {
      messages_ = Fd();
      forward_line();
    }
    for (const char c : std::string_view(buffer.data(), static_cast<size_t>(size))) {
      if (c == '\n') {
        forward_line();
      } else {
        partial_line_ += c;
      }
    }
  }
}

void PerfProcess::forward_line() {
  if (!is_routine(partial_line_))
    fputs(fmt::format("perf: {}\n", printable(partial_line_)).c_str(), stderr);
  partial_line_.clear();
}

void PerfProcess::read_acks() {
  char c = 0;
  while (read(acks_.get(), &c, 1) == 1) {
    if (c == '\n' && pending_acks_ > 0) --pending_acks_;
  }
}

void PerfProcess::send(std::string_view command) {
  const std::string line = std::string(command) + '\n';
  if (write(commands_.get(), line.data(), line.size()) > 0) ++pending_acks_;
}

// Waits until perf has acknowledged every command or has exited. Returns false on a timeout.
bool PerfProcess::wait_for_acks(std::optional<std::chrono::milliseconds> timeout) {
  using Clock = std::chrono::steady_clock;
  constexpr int kPollIntervalMs = 100;
  const Clock::time_point deadline = timeout ? Clock::now() + *timeout : Clock::time_point::max();
  while (pending_acks_ > 0 && !has_ended()) {
    if (Clock::now() >= deadline) return false;
    std::array<pollfd, 2> fds = {poll_for_input(acks_.get()), poll_for_input(messages_.get())};
    poll(fds.data(), fds.size(), timeout ? kPollIntervalMs : -1);
    read_acks();
    forward_messages();
  }
  forward_messages();
  return true;
}

bool PerfProcess::enable() {
  send("enable");
  wait_for_acks();
  return !has_ended();
}

// Maps and forks must be recorded during a pause too, or later samples would have no names. perf
// tracks them with a dummy event whose name depends on its version, so we enable both names again.
void PerfProcess::send_disable() {
  for (const char* command : {"disable", "enable dummy:HG", "enable dummy:u"}) send(command);
}

bool PerfProcess::disable() {
  send_disable();
  wait_for_acks();
  return !has_ended();
}

bool PerfProcess::disable_with_timeout() {
  send_disable();
  return wait_for_acks(kAckTimeout);
}

// Any command wakes perf, which then writes out its rings.
void PerfProcess::flush() {
  read_acks();
  if (pending_acks_ == 0) send("ping");
}

std::string PerfProcess::stop() {
  if (pid_ <= 0) return "";
  // A signal is our last resort, because perf then dies of it, which hides a failure's status.
  if (!has_ended()) send("stop");
  if (!wait_for_acks(kAckTimeout)) kill(pid_, SIGINT);
  while (!has_ended()) {
    pollfd fd = poll_for_input(messages_.get());
    poll(&fd, 1, -1);
    forward_messages();
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(std::exchange(pid_, 0), &status, 0));
  return describe_failure(status);
}

}  // namespace weave::record
