#include "record/perf_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "record/child.h"
#include "record/perf_program.h"
#include "record/perf_stream.h"

namespace weave::record {
namespace {

// perf reads a command only when all of its rings are empty. Under overload they never are, so we
// cannot always wait for it to obey.
constexpr std::chrono::seconds kAckTimeout{2};
// It may have to open an event for each of thousands of threads.
constexpr std::chrono::seconds kStartTimeout{120};
// Once told to stop, perf is killed if it writes nothing for this long.
constexpr std::chrono::seconds kSilenceTimeout{20};

using Clock = std::chrono::steady_clock;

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
       {"Events enabled", "Events disabled", "[ perf record: Woken up",
        "[ perf record: Captured and wrote"}) {
    if (line.starts_with(start)) return true;
  }
  return line.empty();
}

// Runs in the forked child.
[[noreturn]] void exec_perf(const std::vector<char*>& argv, const Fd& commands, const Fd& acks,
                            const Fd& output, const Fd& messages) {
  // In a process group of its own, perf does not get Ctrl-C, and so sees the command's last
  // records.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t mask;
  sigemptyset(&mask);
  sigprocmask(SIG_SETMASK, &mask, nullptr);

  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output.get(), STDOUT_FILENO);
  dup2(messages.get(), STDERR_FILENO);
  // The control pipes must stay open across the exec.
  fcntl(commands.get(), F_SETFD, 0);
  fcntl(acks.get(), F_SETFD, 0);
  // What we preload is for the job, and perf may have another libc, which cannot load it.
  unsetenv("LD_PRELOAD");
  execvp(argv[0], argv.data());
  perror(argv[0]);
  _exit(kStatusNotFound);
}

PerfProcess::Outcome outcome_of(int wait_status) {
  if (wait_status == 0) return {};
  if (!WIFSIGNALED(wait_status))
    return {.failure = fmt::format("perf failed with status {}", WEXITSTATUS(wait_status))};
  // perf catches these two, writes out its rings, and then raises them again.
  if (WTERMSIG(wait_status) == SIGINT || WTERMSIG(wait_status) == SIGTERM)
    return {.failure = "", .was_interrupted = true};
  return {.failure = fmt::format("perf was killed ({})", strsignal(WTERMSIG(wait_status)))};
}

}  // namespace

PerfProcess::PerfProcess(std::vector<std::string> argv, PerfStream& stream) : stream_(stream) {
  Pipe commands, acks, messages;
  const Fd output = stream.take_write_end();
  argv.insert(argv.begin() + 2,
              fmt::format("--control=fd:{},{}", commands.read_end.get(), acks.write_end.get()));
  const std::vector<char*> exec_argv = to_argv(argv);
  pid_ = fork();
  if (pid_ < 0) throw system_error("fork");
  if (pid_ == 0)
    exec_perf(exec_argv, commands.read_end, acks.write_end, output, messages.write_end);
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

// The write fails if perf has exited. The command then stays unanswered, which is how we find out.
void PerfProcess::send(std::string_view command) {
  const std::string line = std::string(command) + '\n';
  std::ignore = write(commands_.get(), line.data(), line.size());
  ++pending_acks_;
}

// An older perf ignores "ping". It answers "snapshot", which does nothing unless it was given -S.
void PerfProcess::ping() { send(chosen_perf().has_ping_and_stop() ? "ping" : "snapshot"); }

// Waits a moment for anything from perf, and handles it. Returns whether perf has written records.
bool PerfProcess::wait_for_output() {
  constexpr int kPollIntervalMs = 100;
  std::array<pollfd, 3> fds = {poll_for_input(pending_acks_ > 0 ? acks_.get() : -1),
                               poll_for_input(messages_.get()), poll_for_input(stream_.fd())};
  poll(fds.data(), fds.size(), kPollIntervalMs);
  read_acks();
  forward_messages();
  return stream_.read();
}

// Waits until perf has acknowledged every command or has exited. Returns false on a timeout.
bool PerfProcess::wait_for_acks(std::chrono::milliseconds timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
  while (pending_acks_ > 0 && !has_ended()) {
    if (Clock::now() >= deadline) return false;
    wait_for_output();
  }
  return true;
}

bool PerfProcess::wait_for_start() {
  send("disable");
  return wait_for_acks(kStartTimeout) && pending_acks_ == 0 && !has_ended();
}

bool PerfProcess::set_enabled(bool enabled) {
  send(enabled ? "enable" : "disable");
  return wait_for_acks(kAckTimeout);
}

// Any command wakes perf, which answers it and then writes out its rings. So the answer to one ping
// shows that perf has written all that was in them at the ping before.
uint64_t PerfProcess::flush(uint64_t now) {
  read_acks();
  if (pending_acks_ > 0) return written_until_;
  written_until_ = std::exchange(previous_ping_at_, std::exchange(last_ping_at_, now));
  ping();
  return written_until_;
}

PerfProcess::Outcome PerfProcess::stop() {
  if (pid_ <= 0) return {};
  // A signal is our last resort, because perf then dies of it, which hides a failure's status.
  const bool has_stop = chosen_perf().has_ping_and_stop();
  if (!has_ended() && has_stop) send("stop");
  if (!has_ended() && !has_stop) ping();
  if (!wait_for_acks(kAckTimeout)) {
    print_message("warning: perf is stopped or cannot keep up, so it is ended with a signal");
    kill(pid_, SIGINT);
    kill(pid_, SIGCONT);
  } else if (!has_stop && !has_ended()) {
    kill(pid_, SIGINT);
  }
  pending_acks_ = 0;
  for (Clock::time_point heard_at = Clock::now(); !has_ended();) {
    if (wait_for_output()) heard_at = Clock::now();
    if (Clock::now() - heard_at < kSilenceTimeout) continue;
    print_message("warning: perf does not end, so it is killed");
    kill(pid_, SIGKILL);
    break;
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(std::exchange(pid_, 0), &status, 0));
  while (stream_.read()) continue;
  return outcome_of(status);
}

}  // namespace weave::record
