// Connects everything that writes one recording.
//
// Stock perf writes the recording itself. The job's records reach perf through a tracepoint or, on
// the side transport, reach the side file through shared rings. The sampler reads the counter
// sources, and the relay emits those readings by the same route as the job's records.
#pragma once

#include <poll.h>

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "perfdata/side_writer.h"
#include "record/adapters.h"
#include "record/chosen_transport.h"
#include "record/container_files.h"
#include "record/output.h"
#include "record/perf_process.h"
#include "record/record.h"
#include "record/relay.h"
#include "record/rings.h"
#include "record/sampler.h"
#include "record/session_socket.h"

namespace weave::record {

// Call prepare_for_command(), fork the command, and call attach(). Then call serve() in a loop,
// and finish() at the end. From attach() on, a failure is not thrown, because the command must run
// on. It ends the capture instead, and finish() reports it.
class Capture {
 public:
  // Chooses the transport and creates the output files. Throws Error.
  Capture(const RecordJob& job, const std::optional<User>& user);
  ~Capture();

  // Starts the relay, and sets the environment variables that the command must inherit in order to
  // load the adapters and reach us. Throws Error.
  void prepare_for_command();

  // Starts perf and the sources, paused, on these processes or, with none, on the whole machine.
  void attach(const std::vector<uint32_t>& pids);
  void set_recording(bool recording);

  // Call serve() when one of descriptors() is readable, and at least once per serve_interval().
  std::vector<pollfd> descriptors() const;
  std::chrono::milliseconds serve_interval() const;
  void serve();

  bool has_started() const { return recording_ || was_paused_; }
  bool has_ended() const { return !failure_.empty() || !ended_by_.empty(); }
  bool owns_process(pid_t pid) const;
  void announce_end() { output_.announce_end(); }

  // Stops everything and completes the files. They keep their partial names if the capture has
  // failed, or if the caller gives a `failure` of its own.
  RecordResult finish(const std::string& failure);

 private:
  void export_session() const;
  void write_preamble(const std::vector<std::string>& tracepoints);
  void receive_relay_ring();
  void start_sampler(const std::vector<uint32_t>& pids);
  void wait_for_perf();
  void resume();
  void pause();
  void emit_recording_state(bool recording);
  void serve_requests();
  void serve_perf();
  void drain_to_side_file();
  void write_fingerprint();
  void complete_side_file(const std::vector<SourceOutcome>& sources);
  void note_failure(const std::string& failure);

  // Members are destroyed from the last to the first, so each may use those above it.
  const RecordJob& job_;
  Permission permission_;
  ChosenTransport transport_;
  OutputFiles output_;
  SessionSocket session_;
  std::optional<Relay> relay_;
  std::optional<CheckInSocket> check_in_;
  Rings rings_;
  perfdata::SideChunks drained_;  // Kept between calls so that its memory is reused.
  ContainerFiles container_files_;
  std::mutex wakeups_mutex_;
  std::vector<perfdata::OutsideWakeup> wakeups_;  // A sampler thread appends to this.
  std::optional<PerfProcess> perf_;               // Empty if perf cannot run here.
  std::optional<Sampler> sampler_;

  bool recording_ = false;
  bool was_paused_ = false;
  bool has_fingerprint_ = false;
  uint64_t perf_flushed_at_ = 0;
  std::string failure_;   // The first failure, since later ones usually follow from it.
  std::string ended_by_;  // See RecordResult.
};

}  // namespace weave::record
