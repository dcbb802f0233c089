#pragma once

#include <poll.h>

#include "session/adapters.h"
#include "session/broker.h"
#include "session/containers.h"
#include "session/output.h"
#include "session/perf_command.h"
#include "session/perf_process.h"
#include "session/record.h"
#include "session/relay.h"
#include "session/rings.h"

namespace weave::session {

// All that writes one recording: perf, the transport, the sampler and the side file. A failure
// after construction is not thrown: it ends the capture, and finish() tells of it.
class Capture {
 public:
  // Sets the environment for the command, which must be forked after this and before attach().
  Capture(const RecordJob& job, const std::optional<User>& user);

  // Starts perf and the sources on these processes; with none, on the whole machine.
  void attach(const std::vector<uint32_t>& pids);
  void set_recording(bool recording);

  // What to wait on, and for how long, before the next work().
  std::vector<pollfd> descriptors() const;
  std::chrono::milliseconds patience() const;
  void work();

  bool has_started() const { return recording_ || was_paused_; }
  bool is_over() const { return !failure_.empty() || !ended_by_.empty(); }
  bool is_helper(pid_t pid) const { return pid == relay_.pid() || (perf_ && pid == perf_->pid()); }
  void announce_end() { output_.announce_end(); }

  // With a `failure`, or after one, the files stay partial.
  Recorded finish(const std::string& failure);

 private:
  void guard(const std::function<void()>& step);
  void serve_requests();
  void start_sampler(const std::vector<uint32_t>& pids);
  void drain_rings();
  void note_state(bool recording);
  void tie_side_file();

  const RecordJob& job_;
  Permission permission_;
  Transport transport_;
  Output output_;
  Broker broker_;
  Relay relay_;
  Adapters adapters_;
  Rings rings_;
  Containers containers_;
  std::mutex wakeups_mutex_;
  std::string wakeups_;
  std::optional<PerfProcess> perf_;
  std::optional<Sampler> sampler_;
  bool recording_ = false, was_paused_ = false, tied_ = false;
  uint64_t flushed_at_ = 0;
  std::string failure_, ended_by_;
};

}  // namespace weave::session
