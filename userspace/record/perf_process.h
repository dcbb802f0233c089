// Runs stock `perf record` as a child process, and drives it through its control pipe.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace weave::record {

class PerfStream;

// perf stalls if nobody reads its output, so every method that waits for it also reads the stream.
class PerfProcess {
 public:
  struct Outcome {
    std::string failure;           // Empty if perf has written all that it recorded.
    bool was_interrupted = false;  // It was ended by SIGINT or SIGTERM.
  };

  // `argv` starts with the chosen perf and "record". Throws Error.
  PerfProcess(std::vector<std::string> argv, PerfStream& stream);
  ~PerfProcess();

  pid_t pid() const { return pid_; }

  // This becomes readable when perf has printed something or has exited. Then call
  // forward_messages(), which copies the lines that matter to our stderr.
  int messages_fd() const { return messages_.get(); }
  void forward_messages();
  bool has_ended() const { return !messages_; }

  // Waits until perf has opened its events, and disables them. Returns false if it never does.
  bool wait_for_start();
  // Returns false if perf is too busy to obey in time. It will still do so later.
  bool set_enabled(bool enabled);

  // Makes perf write out its rings, which it otherwise does only when one of them fills. Returns a
  // time before which it has written all records, on the same clock as `now`.
  uint64_t flush(uint64_t now);

  // Ends perf and waits for it.
  Outcome stop();

 private:
  void send(std::string_view command);
  void ping();
  void read_acks();
  bool wait_for_acks(std::chrono::milliseconds timeout);
  bool wait_for_output();
  void forward_line();

  PerfStream& stream_;
  pid_t pid_;
  Fd commands_;
  Fd acks_;
  Fd messages_;                // perf's stderr. Closed once perf has exited.
  unsigned pending_acks_ = 0;  // perf acknowledges each command with one line.
  uint64_t last_ping_at_ = 0;
  uint64_t previous_ping_at_ = 0;
  uint64_t written_until_ = 0;
  std::string partial_line_;
};

}  // namespace weave::record
