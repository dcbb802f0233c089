#include "record/polled_process.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/clock.h"
#include "base/strings.h"

namespace weave::record {
namespace {

// A program may load libpython at any time, but most do so as they start.
constexpr uint64_t kFirstLookIntervalNs = 2'000'000, kLongestLookIntervalNs = 2'000'000'000;
constexpr uint64_t kProgramCheckIntervalNs = 15'000'000;
constexpr size_t kStackCopyBytes = 32 << 10;

constexpr const char* kRefusal =
    "this user may not read the job's memory. Start the job with 'perf weave record -- CMD', or "
    "use "
    "sudo, or sysctl kernel.yama.ptrace_scope=0";

}  // namespace

PolledProcess::PolledProcess(uint32_t pid, const PollOptions& options, PythonFinder& finder)
    : pid_(pid),
      options_(options),
      finder_(finder),
      memory_(static_cast<pid_t>(pid)),
      exe_link_(fmt::format("/proc/{}/exe", pid)) {
  watch_thread(pid);
}

void PolledProcess::watch_thread(uint32_t tid) { threads_.try_emplace(tid, pid_, tid); }

void PolledProcess::restart() {
  for (auto& [tid, thread] : threads_) {
    thread.was_seen = false;
    thread.statistics_when_blocked.clear();
  }
}

void PolledProcess::look_for_python(Polls& out) {
  look_interval_ = std::clamp(2 * look_interval_, kFirstLookIntervalNs, kLongestLookIntervalNs);
  next_look_ = now_ns() + look_interval_;
  memory_.refresh();
  cpython::Interpreter interpreter = finder_.find(pid_, program_, memory_);
  if (interpreter.code_type == 0) return;
  // A library's data cannot be read until the loader has mapped all of it.
  const bool is_loaded = cpython::load(memory_, interpreter.code_type) != 0;
  if (memory_.was_refused()) interpreter.problem = kRefusal;
  if (!is_loaded && !memory_.was_refused()) return;
  if (interpreter.problem.empty()) {
    python_.emplace(pid_, std::move(interpreter), memory_);
  } else {
    out.problems.push_back(fmt::format("{}: {}", program_, interpreter.problem));
    next_look_ = UINT64_MAX;
  }
}

// An exec shows in that the program changes, or that the interpreter is gone from its address.
void PolledProcess::follow_program(Polls& out) {
  std::string program = program_;
  if (const uint64_t now = now_ns(); now >= next_program_check_) {
    next_program_check_ = now + kProgramCheckIntervalNs;
    std::error_code ignored;
    program = std::filesystem::read_symlink(exe_link_, ignored);
  }
  if (program != program_ || (python_ && !python_->list_threads())) {
    program_ = std::move(program);
    python_.reset();
    next_look_ = look_interval_ = 0;
  }
  if (!python_ && !program_.empty() && now_ns() >= next_look_) {
    look_for_python(out);
    if (python_) python_->list_threads();
  }
  if (!python_) return;
  for (const auto& [tid, thread_state] : python_->threads()) watch_thread(tid);
}

void PolledProcess::poll_threads(Polls& out, std::vector<RunningThread>& running) {
  if (options_.reads_python) follow_program(out);
  for (auto entry = threads_.begin(); entry != threads_.end();) {
    auto& [tid, thread] = *entry;
    if (poll_thread(tid, thread, out, running)) {
      ++entry;
      continue;
    }
    if (thread.is_in_recording) add_exit(tid, out);
    if (python_) python_->forget_tids();
    entry = threads_.erase(entry);
  }
  if (!has_exited()) return;
  for (const uint32_t tid : other_threads_) add_exit(tid, out);
}

void PolledProcess::add_exit(uint32_t tid, Polls& out) const {
  out.polls.push_back({.pid = pid_, .tid = tid, .time = now_ns(), .state = PolledState::kExited});
}

void PolledProcess::poll_other_threads(Polls& out) {
  restart();
  std::set<uint32_t> gone = std::exchange(other_threads_, {});
  for (const std::string& name : list_folder(fmt::format("/proc/{}/task", pid_))) {
    const uint32_t tid = to_number<uint32_t>(name).value_or(pid_);
    gone.erase(tid);
    if (threads_.contains(tid)) continue;
    Thread thread(pid_, tid);
    const std::string statistics = thread.proc.run_statistics();
    const std::optional<ProcThread::State> state = thread.proc.state();
    if (!state) continue;
    other_threads_.insert(tid);
    if (state->is_running || !poll_blocked_thread(tid, thread, statistics, out))
      out.polls.push_back({.pid = pid_, .tid = tid, .time = now_ns()});
  }
  for (const uint32_t tid : gone) add_exit(tid, out);
}

// Returns false if the thread has exited.
bool PolledProcess::poll_thread(uint32_t tid, Thread& thread, Polls& out,
                                std::vector<RunningThread>& running) {
  const std::string statistics = thread.proc.run_statistics();
  if (!statistics.empty() && statistics == thread.statistics_when_blocked) return true;
  thread.statistics_when_blocked.clear();
  const std::optional<ProcThread::State> state = thread.proc.state();
  if (!state) return false;

  const bool is_python = python_ && python_->threads().contains(tid);
  const bool is_wanted = is_python || reads_all_waits() ||
                         (options_.reads_waits && !thread.was_seen && !state->is_running);
  if (!is_wanted) {
    thread.was_seen = true;
  } else if (!state->is_running) {
    if (poll_blocked_thread(tid, thread, statistics, out))
      thread.statistics_when_blocked = statistics;
  } else if (!is_python) {
    poll_running_thread(tid, out);
  } else if (!poll_from_afar(tid, thread, out)) {
    running.push_back({.process = this, .tid = tid, .cpu = state->cpu});
  }
  return true;
}

// Returns false if the thread has to be read from its own CPU. Two reads of a loop that makes quick
// calls often agree, but mostly lack the callee, and may pair it with a line that did not call it.
// So once such a call has been seen, no read is trusted for a while. A move to the thread's CPU
// costs the job more than a read from afar, so it is made only in one round of three. Which one
// varies, so as not to fall into step with the job's own loop.
bool PolledProcess::poll_from_afar(uint32_t tid, Thread& thread, Polls& out) {
  constexpr unsigned kWaryRounds = 6;
  const uint64_t time = now_ns();
  const bool was_wary = thread.wary_rounds > 0;
  const bool is_move_due = thread.skipped_rounds >= thread.rounds_to_skip;
  // Even a read from afar slows the thread, so its quick calls are not looked for in every round.
  const bool is_still_calling = thread.wary_rounds == kWaryRounds && !is_move_due;
  if (is_still_calling || !python_->read_stack_of(tid, thread.stack_blocks) ||
      python_->is_making_calls()) {
    thread.wary_rounds = kWaryRounds;
  } else if (was_wary) {
    --thread.wary_rounds;
  } else {
    add_running_poll(tid, thread, time, out);
    return true;
  }
  if (!was_wary || is_move_due) {
    thread.rounds_to_skip = std::uniform_int_distribution<uint32_t>(1, 3)(random_);
    return false;
  }
  ++thread.skipped_rounds;
  if (reads_all_waits()) out.polls.push_back({.pid = pid_, .tid = tid, .time = time});
  return true;
}

// Returns false, and records nothing, if the thread woke up while it was being read.
bool PolledProcess::poll_blocked_thread(uint32_t tid, Thread& thread, const std::string& statistics,
                                        Polls& out) {
  Poll poll = {.pid = pid_, .tid = tid, .time = now_ns(), .state = PolledState::kBlocked};
  if (!options_.kernel_gives_stacks || !thread.was_seen) {
    read_wait(thread, poll, out);
  } else if (const std::string function = thread.proc.kernel_function();
             function.empty() || function.find("poll") != std::string::npos) {
    poll.state = thread.proc.wait(memory_).state;
  }
  if (python_) {
    python_->read_stack_of(tid, thread.stack_blocks);
    python_->describe_stack(poll, out);
  }
  if (thread.proc.run_statistics() != statistics) return false;
  thread.was_seen = thread.is_in_recording = true;
  out.polls.push_back(std::move(poll));
  return true;
}

void PolledProcess::read_wait(const Thread& thread, Poll& poll, Polls& out) {
  const ProcThread::Wait wait = thread.proc.wait(memory_);
  poll.state = python_ && python_->is_gil(wait.futex) ? PolledState::kWaitsForGil : wait.state;
  for (const std::string& function : wait.kernel_functions) {
    uint32_t& id = kernel_frame_ids_[function];
    if (id == 0) id = out.define({.pid = pid_, .kind = WEAVE_FRAME_KERNEL, .function = function});
    poll.kernel_frames.push_back(named_frame(id));
  }
  if (wait.sp == 0) return;
  poll.sp = wait.sp;
  poll.ip = wait.ip;
  poll.stack_copy.resize(kStackCopyBytes);
  poll.stack_copy.resize(memory_.read_some(wait.sp, poll.stack_copy.data(), kStackCopyBytes));
}

void PolledProcess::poll_running_thread(uint32_t tid, Polls& out) {
  Thread& thread = threads_.at(tid);
  const uint64_t time = now_ns();
  if (python_) python_->read_stack_of(tid, thread.stack_blocks);
  add_running_poll(tid, thread, time, out);
}

// The thread's stack must be the one that was last read.
void PolledProcess::add_running_poll(uint32_t tid, Thread& thread, uint64_t time, Polls& out) {
  Poll poll = {
      .pid = pid_, .tid = tid, .time = time, .rounds = 1 + std::exchange(thread.skipped_rounds, 0)};
  if (python_) python_->describe_stack(poll, out);
  thread.was_seen = thread.is_in_recording = true;
  out.polls.push_back(std::move(poll));
}

}  // namespace weave::record
