// The main loop of `perf weave record`. It runs the command, handles signals, and decides when
// recording starts, pauses and ends. capture.h does the writing.
#pragma once

#include <sys/signalfd.h>
#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>

#include "base/signals.h"
#include "record/record.h"
#include "record/workload.h"

namespace weave::record {

class Capture;

// If stdin, stdout or stderr is closed, the next file that we open would take its number, and our
// messages could end up in the recording. A Recorder calls this itself.
void open_closed_standard_streams();

// Call record() and then wait_for_command(). They are separate because a limit or a failure ends
// the recording and not the command, and the user should hear the result without waiting for it.
class Recorder {
 public:
  // Creates the output files and forks the command, which does not run yet. The job must outlive
  // the recorder. Throws Error.
  explicit Recorder(const RecordJob& job);
  ~Recorder();

  // Records until the job ends, a limit is reached, a signal asks for it or something fails, and
  // then finishes the files. Returns nothing, having said why, if the command could not be started.
  std::optional<RecordResult> record();

  // Makes record() return soon, and lets the command run on. Any thread may call this.
  void end_recording() { is_end_requested_ = true; }

  // Returns the command's exit status, or 1 if that is 0 and the recording failed.
  int wait_for_command();

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  void start_capture();
  RecordResult finish_capture();
  bool has_job_ended() const;
  void wait_and_serve();
  std::chrono::milliseconds poll_timeout() const;
  void set_recording(bool recording);
  void handle_signal(const signalfd_siginfo& info);
  void handle_stop_signal(const signalfd_siginfo& info);
  void reap_orphans();

  const RecordJob& job_;
  const pid_t original_parent_;
  std::optional<Signals> signals_;
  std::unique_ptr<Capture> capture_;  // Null once the recording is finished.
  std::optional<Workload> workload_;  // Empty if there is no command.
  Clock::time_point start_at_ = kNever;
  Clock::time_point end_at_ = kNever;
  bool is_duration_running_ = false;
  std::atomic<bool> is_end_requested_ = false;
  bool was_told_to_stop_ = false;
  bool command_failed_to_start_ = false;
  bool recording_failed_ = false;
};

}  // namespace weave::record
