// Runs stock `perf record` as a child process, and drives it through its control pipe.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace weave::record {

class PerfProcess {
 public:
  // `argv` starts with "perf" and "record". perf starts with its events disabled. Throws Error.
  explicit PerfProcess(std::vector<std::string> argv);
  ~PerfProcess();

  pid_t pid() const { return pid_; }

  // This becomes readable when perf has printed something or has exited. Then call
  // forward_messages(), which copies the lines that matter to our stderr.
  int messages_fd() const { return messages_.get(); }
  void forward_messages();
  bool has_ended() const { return !messages_; }

  // These wait until perf has obeyed. They return false if it has exited instead.
  bool enable();
  bool disable();
  // Returns false if perf is too busy to obey in time. It will still do so later.
  bool disable_with_timeout();

  // Makes perf write out its rings, which it otherwise does only when one of them fills.
  void flush();

  // Ends perf and waits for it. Returns why the recording is incomplete, or "" if it is complete.
  std::string stop();

 private:
  void send(std::string_view command);
  void send_disable();
  void read_acks();
  bool wait_for_acks(std::optional<std::chrono::milliseconds> timeout = {});
  void forward_line();

  pid_t pid_;
  Fd commands_;
  Fd acks_;
  Fd messages_;                // perf's stdout and stderr. Closed once perf has exited.
  unsigned pending_acks_ = 0;  // perf acknowledges each command with one line.
  std::string partial_line_;
};

}  // namespace weave::record
