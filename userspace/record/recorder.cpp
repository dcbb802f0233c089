#include "record/recorder.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>

#include "base/text.h"
#include "counters/sources/processes.h"
#include "record/capture.h"
#include "record/child.h"
#include "record/diagnose.h"

namespace weave::record {
namespace {

using namespace std::chrono_literals;

// After a signal to stop, the command gets this long to exit before the recording ends without it.
constexpr auto kExitGracePeriod = 5s;

void check_attach_targets(const std::vector<uint32_t>& pids) {
  if (pids.empty()) return;
  for (const uint32_t pid : pids) {
    if (!is_running(pid)) throw Error("there is no process {}", pid);
  }
  for (const auto& [pid, depth] : sources::living_members({.roots = pids})) {
    if (has_libweave(pid)) return;
  }
  print_message(
      fmt::format("warning: no adapter is loaded in process {}, so its GPU work cannot be traced. "
                  "Start it with 'perf weave run -- CMD' to attach to it later.",
                  pids[0]));
}

// We are a subreaper, so whatever the command has left running is now our child. perf has exited.
std::vector<uint32_t> find_survivors() {
  std::vector<uint32_t> survivors;
  const auto own_pid = static_cast<uint32_t>(getpid());
  for (const auto& [pid, depth] : sources::living_members({.roots = {own_pid}, .max_depth = 1})) {
    if (pid != own_pid && is_running(pid)) survivors.push_back(pid);
  }
  return survivors;
}

}  // namespace

void open_closed_standard_streams() {
  for (int fd = 0; (fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0;) {
    if (fd > STDERR_FILENO && close(fd) == 0) return;
  }
}

Recorder::Recorder(const RecordJob& job) : job_(job), original_parent_(getppid()) {
  open_closed_standard_streams();
  check_attach_targets(job.pids);
  // If we inherited SIGCHLD as ignored, the kernel would discard the command's exit status.
  signal(SIGCHLD, SIG_DFL);
  signals_.emplace(std::initializer_list<int>{SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1,
                                              SIGUSR2, SIGPIPE, SIGXFSZ});
  const std::optional<User> user = User::find(job.settings.user);
  leave_outer_session();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  capture_ = std::make_unique<Capture>(job, user);
  capture_->prepare_for_command();
  if (!job.command.empty()) workload_.emplace(job.command, user, signals_->mask_before);
}

Recorder::~Recorder() = default;

std::optional<RecordResult> Recorder::record() {
  start_capture();
  command_failed_to_start_ = workload_ && !workload_->release();
  if (!command_failed_to_start_) capture_->note_command_started();
  while (!command_failed_to_start_ && !has_job_ended() && !capture_->has_ended() &&
         Clock::now() < end_at_ && !is_end_requested_) {
    wait_and_serve();
  }
  RecordResult result = finish_capture();
  recording_failed_ = !result.failure.empty();
  if (command_failed_to_start_) return std::nullopt;
  return result;
}

int Recorder::wait_for_command() {
  int status = 0;
  if (workload_) {
    if (!command_failed_to_start_ && !workload_->has_ended())
      print_message("the command runs on, unrecorded");
    while (!workload_->has_ended()) wait_and_serve();
    status = workload_->reap();
  }
  return status == 0 && recording_failed_ ? 1 : status;
}

void Recorder::start_capture() {
  std::vector<uint32_t> pids = job_.pids;
  if (pids.empty() && workload_) pids.push_back(static_cast<uint32_t>(workload_->pid()));
  capture_->attach(pids);
  if (job_.settings.paused) {
    const std::string pausing =
        job_.settings.flight.last == 0s ? fmt::format(", 'kill -USR2 {}' pauses", getpid()) : "";
    print_message(fmt::format("paused: 'kill -USR1 {0}' starts recording{1}", getpid(), pausing));
  } else if (job_.settings.delay > 0s) {
    start_at_ = Clock::now() + job_.settings.delay;
  } else {
    capture_->set_recording(true);
  }
}

RecordResult Recorder::finish_capture() {
  const bool job_ended = has_job_ended();
  // The status of a process that we only attached to goes to its parent.
  if (!job_ended) {
    capture_->note_job_end({.is_running = 1});
  } else if (job_.pids.empty()) {
    capture_->note_job_end({.status = static_cast<uint32_t>(workload_->status().value_or(0))});
  }
  RecordResult result =
      capture_->finish(command_failed_to_start_ ? "the command did not start" : "");
  if (job_ended && job_.pids.empty()) result.survivors = find_survivors();
  if (Clock::now() >= end_at_ && !was_told_to_stop_) result.ended_by = "--duration";
  capture_.reset();
  return result;
}

bool Recorder::has_job_ended() const {
  if (workload_ && workload_->has_ended()) return true;
  for (const uint32_t pid : job_.pids) {
    if (is_running(pid)) return false;
  }
  return !job_.pids.empty();
}

// One turn of the main loop. Once the recording is finished, it only handles signals.
void Recorder::wait_and_serve() {
  // --duration counts from the first start, whether a delay, a signal or the job itself caused it.
  if (capture_ && capture_->has_started() && job_.settings.duration > 0s && !is_duration_running_) {
    is_duration_running_ = true;
    end_at_ = std::min(end_at_, Clock::now() + job_.settings.duration);
  }
  std::vector<pollfd> fds;
  if (capture_) fds = capture_->descriptors();
  fds.push_back(poll_for_input(signals_->fd.get()));
  poll(fds.data(), fds.size(), capture_ ? static_cast<int>(poll_timeout().count()) : -1);

  signalfd_siginfo info{};
  while (read(signals_->fd.get(), &info, sizeof info) == sizeof info) handle_signal(info);
  if (!capture_) return;
  if (Clock::now() >= start_at_) set_recording(true);
  capture_->serve();
}

std::chrono::milliseconds Recorder::poll_timeout() const {
  const auto until_deadline = std::min(start_at_, end_at_) - Clock::now();
  return std::clamp(std::chrono::ceil<std::chrono::milliseconds>(until_deadline), 0ms,
                    capture_->serve_interval());
}

// This also cancels a --delay that has not run out.
void Recorder::set_recording(bool recording) {
  start_at_ = kNever;
  if (capture_) capture_->set_recording(recording);
}

void Recorder::handle_signal(const signalfd_siginfo& info) {
  switch (info.ssi_signo) {
    case SIGUSR1:
      return set_recording(true);
    case SIGUSR2:
      if (capture_ && capture_->ask_for_dump()) return;
      return set_recording(false);
    case SIGCHLD:
      return reap_orphans();
    case SIGPIPE:
    case SIGXFSZ:
      return;  // The write that caused the signal fails too, and is handled there.
    default:
      return handle_stop_signal(info);
  }
}

// The first signal goes on to the command, and recording continues while the command exits. A
// second signal ends the recording at once.
void Recorder::handle_stop_signal(const signalfd_siginfo& info) {
  const auto number = static_cast<int>(info.ssi_signo);
  // Ctrl-C also ends the `perf` that ran us, and its death sends us SIGTERM. The user asked only
  // once, so that must not count as a second signal.
  const bool is_parents_death = number == SIGTERM &&
                                static_cast<pid_t>(info.ssi_pid) == original_parent_ &&
                                getppid() != original_parent_;
  if (was_told_to_stop_ && is_parents_death) return;
  // A signal from the terminal goes to the whole process group, so the command has it already.
  // So does one that `top` sends in the terminal's place.
  const bool is_for_group =
      info.ssi_code == SI_KERNEL || static_cast<pid_t>(info.ssi_pid) == getpid();
  if (workload_ && !is_for_group) kill(workload_->pid(), number);
  if (capture_) capture_->announce_end();
  const auto grace = workload_ && !was_told_to_stop_ ? kExitGracePeriod : 0s;
  end_at_ = std::min(end_at_, Clock::now() + grace);
  was_told_to_stop_ = true;
}

// We are a subreaper, so the job's orphans become our children. The command and perf are
// not reaped here, because their owners need their exit status.
void Recorder::reap_orphans() {
  for (siginfo_t info{}; waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0; info = {}) {
    const pid_t pid = info.si_pid;
    if (pid == 0 || (workload_ && pid == workload_->pid()) ||
        (capture_ && capture_->owns_process(pid)))
      return;
    waitpid(pid, nullptr, 0);
  }
}

}  // namespace weave::record
