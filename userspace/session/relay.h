#pragma once

#include <mutex>

#include "base/file.h"
#include "uapi/weave_schema.h"

namespace weave::session {

// A small process that emits the sources' readings. perf records whole processes, and would
// otherwise have to take the samples and switches of our own busy threads too.
class Relay {
 public:
  // Forks, so it must be made before any thread.
  explicit Relay(const std::string& transport);
  ~Relay();

  pid_t pid() const { return pid_; }

  // Thread-safe.
  void send(std::span<const weave_source_record> records);
  // Returns once all that was sent has been emitted.
  void wait();

 private:
  pid_t pid_;
  Fd channel_;
  std::mutex mutex_;
};

}  // namespace weave::session
