// Polls the threads of one process. thread_poller.h says what for.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "cpython/memory.h"
#include "record/find_python.h"
#include "record/polls.h"
#include "record/proc_thread.h"
#include "record/remote_python.h"

namespace weave::record {

struct PollOptions {
  unsigned frequency;  // In Hz.
  bool reads_python;
  bool reads_waits;
  // The kernel gives the stack of each wait, except of one that began before the recording.
  bool kernel_gives_stacks;
  std::vector<uint32_t> cpus;  // If it is not empty, the poller runs only on these.
};

class PolledProcess {
 public:
  struct RunningThread {
    PolledProcess* process;
    uint32_t tid;
    uint32_t cpu;
  };

  PolledProcess(uint32_t pid, const PollOptions& options, PythonFinder& finder);

  // The main thread and Python's threads are polled anyway.
  void watch_thread(uint32_t tid);
  // Makes the next poll of each thread a first one, as it must be after a pause.
  void restart();

  // Polls the threads whose stacks can be read from here, and appends the others to `running`.
  void poll_threads(Polls& out, std::vector<RunningThread>& running);
  // Polls, once, the threads that poll_threads() leaves out, and makes its next poll of each of the
  // rest a first one.
  void poll_other_threads(Polls& out);
  // Call this from the thread's CPU.
  void poll_running_thread(uint32_t tid, Polls& out);

  bool has_exited() const { return threads_.empty(); }
  // Whether it has anything to poll. Otherwise it is only watched in case it turns into Python.
  bool needs_polls() const { return python_ || reads_all_waits(); }

 private:
  struct Thread {
    Thread(uint32_t pid, uint32_t tid) : proc(pid, tid) {}

    ProcThread proc;
    bool was_seen = false;  // Since the recording last started or resumed.
    bool is_in_recording = false;
    std::string statistics_when_blocked;  // It is empty unless the latest poll found it blocked.
    unsigned wary_rounds = 0;  // For so many more, its stack is not read from another CPU.
    uint32_t skipped_rounds = 0, rounds_to_skip = 2;
    std::vector<uint64_t> stack_blocks;  // See RemotePython::read_stack_of().
  };

  bool reads_all_waits() const { return options_.reads_waits && !options_.kernel_gives_stacks; }
  void add_exit(uint32_t tid, Polls& out) const;
  void follow_program(Polls& out);
  void look_for_python(Polls& out);
  bool poll_thread(uint32_t tid, Thread& thread, Polls& out, std::vector<RunningThread>& running);
  bool poll_blocked_thread(uint32_t tid, Thread& thread, const std::string& statistics, Polls& out);
  bool poll_from_afar(uint32_t tid, Thread& thread, Polls& out);
  void add_running_poll(uint32_t tid, Thread& thread, uint64_t time, Polls& out);
  void read_wait(const Thread& thread, Poll& poll, Polls& out);

  uint32_t pid_;
  const PollOptions& options_;
  PythonFinder& finder_;
  cpython::ProcessMemory memory_;
  std::string exe_link_, program_;
  uint64_t next_program_check_ = 0;
  uint64_t next_look_ = 0, look_interval_ = 0;  // When to look for Python again.
  std::optional<RemotePython> python_;
  std::map<uint32_t, Thread> threads_;
  std::set<uint32_t> other_threads_;  // Those that poll_other_threads() last saw.
  std::map<std::string, uint32_t> kernel_frame_ids_;
  std::minstd_rand random_{pid_};
};

}  // namespace weave::record
