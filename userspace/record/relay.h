// A small child process that emits the counter sources' records for us.
//
// perf sees a tracepoint only in the processes that it follows. If it followed the recorder, the
// samples and context switches of our own busy threads would be in the recording too.
#pragma once

#include <sys/types.h>

#include <mutex>
#include <span>
#include <string>

#include "base/file.h"
#include "uapi/weave_schema.h"

namespace weave::record {

// Its methods may be called from any thread.
class Relay {
 public:
  // Forks without an exec, so it must be constructed before any thread starts. Throws Error.
  explicit Relay(const std::string& transport);
  ~Relay();

  pid_t pid() const { return pid_; }

  void send(std::span<const weave_source_record> records);
  // Returns once everything that was sent has been emitted.
  void wait_until_emitted();

 private:
  pid_t pid_;
  Fd channel_;
  std::mutex mutex_;
};

}  // namespace weave::record
