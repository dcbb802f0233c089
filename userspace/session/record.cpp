#include "session/record.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/text.h"
#include "session/capture.h"
#include "session/signals.h"
#include "session/workload.h"

namespace weave::session {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
constexpr Clock::time_point kNever = Clock::time_point::max();

// How long a command may take over a signal before the recording is finished without it.
constexpr auto kGrace = 5s;

bool is_running(uint32_t pid) {
  const auto stat = sources::parse_process_stat(read_value(fmt::format("/proc/{}/stat", pid)));
  // A leader that has ended before its threads shows as a zombie too.
  return stat && (stat->state != 'Z' || list_folder(fmt::format("/proc/{}/task", pid)).size() > 1);
}

void check_targets(const RecordJob& job) {
  for (const uint32_t pid : job.pids) {
    if (!is_running(pid)) throw Error("there is no process {}", pid);
  }
  const auto members = sources::living_members({.roots = job.pids});
  const auto is_ready = [](const auto& member) { return has_libweave(member.first); };
  if (!job.pids.empty() && std::ranges::none_of(members, is_ready)) {
    tell(fmt::format(
        "warning: no adapter is loaded in process {}, so its GPU work cannot be traced. "
        "Start it with 'perf weave run -- CMD' to attach to it later.",
        job.pids[0]));
  }
}

// Else the next file that we open would be taken for one of them.
void fill_standard_streams() {
  for (int fd = 0; (fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0;) {
    if (fd > STDERR_FILENO && close(fd) == 0) return;
  }
}

class Recorder {
 public:
  explicit Recorder(const RecordJob& job) : job_(job) {
    const std::optional<User> user = User::find(job.settings.user);
    capture_.emplace(job, user);
    if (!job.command.empty()) workload_.emplace(job.command, user, signals_.mask_before);
  }

  int run() {
    const config::Settings& settings = job_.settings;
    const bool traces_command = job_.pids.empty() && workload_;
    capture_->attach(traces_command ? std::vector{static_cast<uint32_t>(workload_->pid())}
                                    : job_.pids);
    if (settings.paused) {
      tell(fmt::format("paused: 'kill -USR1 {0}' starts recording, 'kill -USR2 {0}' pauses",
                       getpid()));
    } else if (settings.delay > 0s) {
      start_at_ = Clock::now() + settings.delay;
    } else {
      capture_->set_recording(true);
    }
    const bool started = !workload_ || workload_->release();

    while (started && !has_job_ended() && !capture_->is_over() && Clock::now() < end_at_)
      wait_and_work();
    const bool whole = finish(started);
    while (workload_ && !workload_->has_ended()) wait_and_work();
    const int status = workload_ ? workload_->reap() : 0;
    return status == 0 && !whole ? 1 : status;
  }

 private:
  bool has_job_ended() const {
    if (workload_ && workload_->has_ended()) return true;
    return !job_.pids.empty() && std::ranges::none_of(job_.pids, is_running);
  }

  bool finish(bool started) {
    const bool job_ended = has_job_ended();
    Recorded recorded = capture_->finish(started ? "" : "the command did not start");
    if (job_ended && recorded.ended_by == "perf") recorded.ended_by.clear();
    if (Clock::now() >= end_at_ && stop_signals_ == 0) recorded.ended_by = "--duration";
    capture_.reset();
    if (started) job_.on_finished(recorded);
    if (started && workload_ && !workload_->has_ended()) tell("the command runs on, unrecorded");
    return recorded.failure.empty();
  }

  void wait_and_work() {
    std::vector<pollfd> fds;
    auto patience = -1ms;
    if (capture_) {
      // The duration counts from the first start, whatever caused it.
      if (capture_->has_started() && job_.settings.duration > 0s && !std::exchange(timed_, true))
        end_at_ = std::min(end_at_, Clock::now() + job_.settings.duration);
      fds = capture_->descriptors();
      const auto left = std::min(start_at_, end_at_) - Clock::now();
      patience =
          std::clamp(std::chrono::ceil<std::chrono::milliseconds>(left), 0ms, capture_->patience());
    }
    fds.push_back({signals_.fd.get(), POLLIN, 0});
    poll(fds.data(), fds.size(), static_cast<int>(patience.count()));

    signalfd_siginfo info{};
    while (read(signals_.fd.get(), &info, sizeof info) == sizeof info) take_signal(info);
    if (!capture_) return;
    if (Clock::now() >= start_at_) set_recording(true);
    capture_->work();
  }

  void set_recording(bool recording) {
    start_at_ = kNever;
    if (capture_) capture_->set_recording(recording);
  }

  void take_signal(const signalfd_siginfo& info) {
    const auto number = static_cast<int>(info.ssi_signo);
    if (number == SIGUSR1 || number == SIGUSR2) return set_recording(number == SIGUSR1);
    if (number == SIGCHLD) return reap_orphans();
    if (number == SIGPIPE || number == SIGXFSZ) return;
    // Ctrl-C also ends the `perf` that ran us, whose death is a SIGTERM to us.
    if (stop_signals_ > 0 && number == SIGTERM && static_cast<pid_t>(info.ssi_pid) == parent_ &&
        getppid() != parent_) {
      return;
    }
    // The terminal's signals have reached the command already.
    if (workload_ && info.ssi_code != SI_KERNEL) kill(workload_->pid(), number);
    if (capture_) capture_->announce_end();
    end_at_ = std::min(end_at_, Clock::now() + (workload_ && stop_signals_ == 0 ? kGrace : 0s));
    ++stop_signals_;
  }

  void reap_orphans() {
    for (siginfo_t info{}; waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0; info = {}) {
      const pid_t pid = info.si_pid;
      if (pid == 0 || (workload_ && pid == workload_->pid()) ||
          (capture_ && capture_->is_helper(pid)))
        return;
      waitpid(pid, nullptr, 0);
    }
  }

  const RecordJob& job_;
  const pid_t parent_ = getppid();
  const Signals signals_{
      {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ}};
  std::optional<Capture> capture_;
  std::optional<Workload> workload_;
  Clock::time_point start_at_ = kNever, end_at_ = kNever;
  bool timed_ = false;
  unsigned stop_signals_ = 0;
};

}  // namespace

int record(const RecordJob& job) {
  fill_standard_streams();
  check_targets(job);
  signal(SIGCHLD, SIG_DFL);  // If it came ignored, the command's status would be thrown away.
  return Recorder(job).run();
}

std::string dry_run(const RecordJob& job) {
  const Permission permission = find_permission();
  const Transport transport(job.settings.transport, permission);
  tell("transport: " + transport.name());
  if (permission.access == PerfAccess::kNone) tell("perf would not be run: " + permission.remedy);
  Words pids;
  for (const uint32_t pid : job.pids) pids.push_back(std::to_string(pid));
  if (pids.empty() && !job.command.empty()) pids.emplace_back("PID");
  return quote(PerfCommand(job.settings, permission, transport, join(pids, ","),
                           job.pids.empty() && !pids.empty())
                   .words) +
         "\n";
}

}  // namespace weave::session
