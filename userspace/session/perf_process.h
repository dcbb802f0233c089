#pragma once

#include <chrono>
#include <optional>

#include "base/words.h"
#include "session/child.h"

namespace weave::session {

// A running `perf record`, driven through its control pipe. It starts with its events disabled.
class PerfProcess {
 public:
  explicit PerfProcess(Words command);
  ~PerfProcess();

  pid_t pid() const { return pid_; }

  // Readable when perf has said something, or has ended; then call listen().
  int messages() const { return messages_.get(); }
  void listen();

  // These return once perf has obeyed; false if it has ended instead.
  bool enable();
  bool disable();
  // Disables it too, but returns false if perf is too busy to obey yet.
  bool pause();

  // Makes perf write what its rings hold, which it otherwise does only when one fills.
  void flush();

  bool has_ended() const { return !messages_; }
  // Ends it and waits. Returns why the recording is not whole, or nothing.
  std::string stop();

 private:
  void send(std::string_view command);
  void send_disable();
  bool await_answers(std::optional<std::chrono::milliseconds> limit = {});
  void take_answers();

  pid_t pid_;
  Fd commands_, answers_, messages_;
  unsigned unanswered_ = 0;
  std::string line_;
};

}  // namespace weave::session
