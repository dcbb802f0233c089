#include "session/perf_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/error.h"
#include "base/text.h"

namespace weave::session {
namespace {

// perf reads its commands only when all its rings are empty, which under overload they never are.
constexpr std::chrono::milliseconds kPatience{2000};

// What perf says in answer to us, or that our summary says better.
bool is_routine(std::string_view line) {
  for (const std::string_view start :
       {"Events enabled", "Events disabled", "Event dummy", "failed: can't find 'dummy",
        "[ perf record: Woken up", "[ perf record: Captured and wrote"}) {
    if (line.starts_with(start)) return true;
  }
  return line.empty();
}

}  // namespace

PerfProcess::PerfProcess(Words command) {
  Pipe commands, answers, messages;
  command.insert(
      command.begin() + 2,
      {"-D", "-1", fmt::format("--control=fd:{},{}", commands.out.get(), answers.in.get())});
  const std::vector<char*> argv = to_argv(command);
  pid_ = fork();
  if (pid_ < 0) throw system_error("fork");
  if (pid_ == 0) {
    // Ctrl-C is for the command: perf must see its last records. If we are killed, perf finishes.
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGINT);
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGPIPE);
    sigaddset(&mask, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(messages.in.get(), STDOUT_FILENO);
    dup2(messages.in.get(), STDERR_FILENO);
    fcntl(commands.out.get(), F_SETFD, 0);
    fcntl(answers.in.get(), F_SETFD, 0);
    execvp(argv[0], argv.data());
    perror(argv[0]);
    _exit(127);
  }
  commands_ = std::move(commands.in);
  answers_ = std::move(answers.out);
  messages_ = std::move(messages.out);
  for (const Fd* fd : {&answers_, &messages_}) fcntl(fd->get(), F_SETFL, O_NONBLOCK);
}

PerfProcess::~PerfProcess() { stop(); }

void PerfProcess::listen() {
  std::array<char, 4096> buffer{};
  while (messages_) {
    const ssize_t got = read(messages_.get(), buffer.data(), buffer.size());
    if (got < 0) return;
    if (got == 0) messages_ = Fd();
    for (const char c :
         got == 0 ? "\n" : std::string_view(buffer.data(), static_cast<size_t>(got))) {
      if (c != '\n') {
        line_ += c;
      } else if (const std::string line = std::exchange(line_, {}); !is_routine(line)) {
        fputs(fmt::format("perf: {}\n", printable(line)).c_str(), stderr);
      }
    }
  }
}

void PerfProcess::take_answers() {
  char c = 0;
  while (read(answers_.get(), &c, 1) == 1) {
    if (c == '\n' && unanswered_ > 0) --unanswered_;
  }
}

void PerfProcess::send(std::string_view command) {
  const std::string line = std::string(command) + '\n';
  if (write(commands_.get(), line.data(), line.size()) > 0) ++unanswered_;
}

// False if the limit came first.
bool PerfProcess::await_answers(std::optional<std::chrono::milliseconds> limit) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point end = limit ? Clock::now() + *limit : Clock::time_point::max();
  while (unanswered_ > 0 && !has_ended()) {
    if (Clock::now() >= end) return false;
    std::array<pollfd, 2> fds = {{{answers_.get(), POLLIN, 0}, {messages_.get(), POLLIN, 0}}};
    poll(fds.data(), fds.size(), limit ? 100 : -1);
    take_answers();
    listen();
  }
  listen();
  return true;
}

bool PerfProcess::enable() {
  send("enable");
  await_answers();
  return !has_ended();
}

// Maps and forks must still be recorded, or later samples would have no names. The event that
// tracks them is named by perf's version.
void PerfProcess::send_disable() {
  for (const char* command : {"disable", "enable dummy:HG", "enable dummy:u"}) send(command);
}

bool PerfProcess::disable() {
  send_disable();
  await_answers();
  return !has_ended();
}

bool PerfProcess::pause() {
  send_disable();
  return await_answers(kPatience);
}

void PerfProcess::flush() {
  take_answers();
  if (unanswered_ == 0) send("ping");
}

std::string PerfProcess::stop() {
  if (pid_ <= 0) return "";
  // A signal comes last, since perf would raise it again in place of a failure's status.
  if (!has_ended()) send("stop");
  if (!await_answers(kPatience)) kill(pid_, SIGINT);
  while (!has_ended()) {
    pollfd fd = {messages_.get(), POLLIN, 0};
    poll(&fd, 1, -1);
    listen();
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(std::exchange(pid_, 0), &status, 0));
  if (!WIFSIGNALED(status))
    return status == 0 ? "" : fmt::format("perf failed with status {}", WEXITSTATUS(status));
  // Having finished its file, perf raises these again.
  if (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM) return "";
  return fmt::format("perf was killed ({})", strsignal(WTERMSIG(status)));
}

}  // namespace weave::session
