#include "record/thread_poller.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iterator>

#include "base/clock.h"

namespace weave::record {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

constexpr unsigned kMaxFrequency = 1000;
// While no process needs polls, we only look this often for one that does.
constexpr nanoseconds kIdleInterval = std::chrono::milliseconds(20);
// For a job with very many threads the rate is lowered, so that we use at most 1/N of a CPU.
constexpr int kLeastIntervalPerWork = 4;

// From Linux 6.12 on, a thread that asks for a short time slice gets a CPU at once when it wakes or
// moves. Older kernels ignore the request, and favour a thread that mostly sleeps anyway.
void ask_for_short_time_slice() {
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime_ns = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void run_on(const std::vector<uint32_t>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const uint32_t cpu : cpus) CPU_SET(cpu, &set);
  sched_setaffinity(0, sizeof set, &set);
}

template <class T>
void move_to_end(std::vector<T>& from, std::vector<T>& to) {
  std::ranges::move(from, std::back_inserter(to));
  from.clear();
}

}  // namespace

ThreadPoller::ThreadPoller(const std::vector<uint32_t>& pids, PollOptions options)
    : options_(std::move(options)), new_processes_(pids), thread_([this] { run(); }) {}

ThreadPoller::~ThreadPoller() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void ThreadPoller::set_recording(bool recording) {
  const std::lock_guard lock(mutex_);
  has_resumed_ = recording_ = recording;
  changed_.notify_one();
}

void ThreadPoller::watch_threads(Threads threads) {
  if (options_.kernel_gives_stacks) return;
  const std::lock_guard lock(mutex_);
  to_watch_.merge(threads);
}

void ThreadPoller::poll_every_thread() {
  const std::lock_guard lock(mutex_);
  ++full_rounds_asked_;
}

bool ThreadPoller::is_polling_every_thread() {
  const std::lock_guard lock(mutex_);
  return recording_ && full_rounds_done_ != full_rounds_asked_;
}

Polls ThreadPoller::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(found_, {});
}

void ThreadPoller::add_processes_and_threads(const Threads& threads) {
  const auto process = [&](uint32_t pid) -> PolledProcess& {
    return processes_.try_emplace(pid, pid, options_, finder_).first->second;
  };
  for (const uint32_t pid :
       new_processes_.find([&](uint32_t id) { return processes_.contains(id); }))
    process(pid);
  for (const auto& [pid, tid] : threads) process(pid).watch_thread(tid);
}

// Returns whether any process needs polls. If we may not move to a running thread's CPU, it is read
// from where we are, and its innermost frames are then often left out.
bool ThreadPoller::poll_all() {
  running_.clear();
  bool needs_polls = false;
  for (auto& [pid, process] : processes_) {
    process.poll_threads(round_, running_);
    needs_polls = needs_polls || process.needs_polls();
  }
  const bool moves = options_.cpus.empty() && !running_.empty();
  cpu_set_t usual_cpus;
  if (moves) sched_getaffinity(0, sizeof usual_cpus, &usual_cpus);
  for (const auto& [process, tid, cpu] : running_) {
    if (moves) run_on({cpu});
    process->poll_running_thread(tid, round_);
  }
  if (moves) sched_setaffinity(0, sizeof usual_cpus, &usual_cpus);
  std::erase_if(processes_, [](const auto& entry) { return entry.second.has_exited(); });
  return needs_polls;
}

// The mutex must be held. Definitions are kept during a pause, since later polls refer to them.
void ThreadPoller::hand_over(uint64_t interval_ns) {
  for (Poll& poll : round_.polls)
    poll.interval_ns = static_cast<uint32_t>(poll.rounds * interval_ns);
  if (!recording_) round_.polls.clear();
  move_to_end(round_.polls, found_.polls);
  move_to_end(round_.frames, found_.frames);
  move_to_end(round_.problems, found_.problems);
}

void ThreadPoller::run() {
  pthread_setname_np(pthread_self(), "weave-poller");
  if (!options_.cpus.empty()) run_on(options_.cpus);
  ask_for_short_time_slice();
  const nanoseconds wanted_interval(1'000'000'000 / std::min(options_.frequency, kMaxFrequency));
  nanoseconds usual_work{}, previous_cpu_time{};
  Clock::time_point due;

  for (std::unique_lock lock(mutex_);;) {
    changed_.wait_until(lock, due, [&] { return is_ending_ || has_resumed_; });
    changed_.wait(lock, [&] { return is_ending_ || recording_; });
    if (is_ending_) return;
    const bool has_resumed = std::exchange(has_resumed_, false);
    const Threads threads = std::exchange(to_watch_, {});
    const uint64_t full_rounds = full_rounds_asked_;
    const bool is_full_round = full_rounds != full_rounds_done_;
    lock.unlock();

    if (has_resumed) {
      new_processes_.restart();
      for (auto& [pid, process] : processes_) process.restart();
    }
    const nanoseconds cpu_time(clock_ns(CLOCK_THREAD_CPUTIME_ID));
    usual_work += (cpu_time - std::exchange(previous_cpu_time, cpu_time) - usual_work) / 64;
    add_processes_and_threads(threads);
    if (is_full_round) {
      for (auto& [pid, process] : processes_) process.poll_other_threads(round_);
    }
    const bool needs_polls = poll_all();
    const nanoseconds interval = std::max(wanted_interval, kLeastIntervalPerWork * usual_work);
    due = std::max(due + (needs_polls ? interval : kIdleInterval), Clock::now() + interval / 4);

    lock.lock();
    hand_over(static_cast<uint64_t>(interval.count()));
    full_rounds_done_ = full_rounds;
  }
}

}  // namespace weave::record
