// Connects everything that makes one recording.
//
// Stock perf takes the CPU samples, and sends them to us through a pipe. The job's records come
// through rings in shared memory, or else through tracepoints and perf. BPF programs report the
// job's waits, the poller reads its Python frames, and the sampler reads the counter sources.
// merger.h sends all of that to the files, or to a flight recorder.
#pragma once

#include <poll.h>

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "record/adapters.h"
#include "record/container_files.h"
#include "record/flight_recorder.h"
#include "record/job_cgroup.h"
#include "record/merger.h"
#include "record/perf_process.h"
#include "record/perf_stream.h"
#include "record/plan.h"
#include "record/record.h"
#include "record/rings.h"
#include "record/sampler.h"
#include "record/session_socket.h"
#include "record/thread_poller.h"
#include "record/wait_tracer.h"

namespace weave::record {

// Call prepare_for_command(), fork the command, and call attach(). Then call serve() in a loop,
// and finish() at the end. From attach() on, a failure is not thrown, because the command must run
// on. It ends the capture instead, and finish() reports it.
class Capture {
 public:
  // Chooses the transport and creates the output files. Throws Error.
  Capture(const RecordJob& job, const std::optional<User>& user);
  ~Capture();

  // Sets the environment variables that the command must inherit in order to load the adapters and
  // reach us. Throws Error.
  void prepare_for_command();

  // Starts perf and the sources, paused, on these processes or, with none, on the whole machine.
  void attach(const std::vector<uint32_t>& pids);
  void note_command_started();
  void set_recording(bool recording);

  // Call serve() when one of descriptors() is readable, and at least once per serve_interval().
  std::vector<pollfd> descriptors() const;
  std::chrono::milliseconds serve_interval() const;
  void serve();

  bool has_started() const { return recording_ || was_paused_; }
  bool has_ended() const { return !failure_.empty() || !ended_by_.empty(); }
  bool owns_process(pid_t pid) const { return perf_ && pid == perf_->pid(); }
  void announce_end() { destination_->announce_end(); }
  // Returns false if there is no flight recorder to ask.
  bool ask_for_dump() { return flight_ != nullptr && flight_->request_by_user(); }

  // Stops everything and completes the files. They keep their partial names if the capture has
  // failed, or if the caller gives a `failure` of its own.
  RecordResult finish(const std::string& failure);
  // Call this before finish(), if it is known.
  void note_job_end(const perfdata::JobEnd& end);

 private:
  // What the sampler's threads leave for the main one.
  struct Inbox {
    std::vector<weave_source_record> readings;
    std::vector<perfdata::OutsideWakeup> wakeups;
    std::vector<perfdata::CountedGpu> counted_gpus;
  };

  struct Interval {
    // Returns true at most once in each interval.
    bool is_due();

    uint64_t length_ns;
    uint64_t last_due_at = 0;
  };

  void export_session() const;
  PerfTarget prepare_target();
  void start_sampler();
  void start_poller();
  void wait_for_perf();
  void resume();
  void pause();
  void stop_tracing_waits();
  void report_open_waits(uint64_t before);
  void mark_recording_state(bool recording);
  void serve_requests();
  const CheckIns& receive_check_ins();
  void serve_perf();
  void drain();
  void drain_poller();
  void write_counted_gpus(const std::vector<perfdata::CountedGpu>& gpus);
  void watch_processes(const std::vector<weave_source_record>& readings);
  void start_looking_at_job();
  bool has_looked_at_job();
  void serve_flight_recorder(uint64_t written_until);
  void end_flight_recording();
  perfdata::SideChunks describe_absences(const std::vector<SourceOutcome>& sources);
  void complete_files(const std::vector<SourceOutcome>& sources);
  void save_unfinished_work();
  void note_failure(const std::string& failure);

  // Members are destroyed from the last to the first, so each may use those above it.
  const RecordJob& job_;
  Plan plan_;
  const uid_t owner_;  // Of the files.
  SessionSocket session_;
  std::unique_ptr<Destination> destination_;
  FlightRecorder* flight_ = nullptr;  // This is the destination, if that is a flight recorder.
  std::optional<CheckInSocket> check_in_;
  Rings rings_;
  ContainerFiles container_files_;
  std::vector<uint32_t> pids_;
  std::optional<JobCgroup> cgroup_;
  std::optional<PerfStream> stream_;
  std::optional<Merger> merger_;  // Empty if attach() has failed.
  std::unique_ptr<WaitTracer> wait_tracer_;
  std::optional<PerfProcess> perf_;  // Empty if perf cannot run here, or has ended.
  std::mutex inbox_mutex_;
  Inbox inbox_;
  std::optional<Sampler> sampler_;
  std::optional<ThreadPoller> poller_;

  bool is_before_exec_ = false;
  bool recording_ = false;
  bool was_paused_ = false;
  bool has_received_ring_ = false;
  bool has_warned_of_escape_ = false;
  Interval perf_flushes_{.length_ns = 190'000'000};
  Interval file_flushes_{.length_ns = 390'000'000};
  Interval stall_checks_{.length_ns = 90'000'000};
  Interval cgroup_checks_{.length_ns = 2'000'000'000};
  uint64_t perf_written_until_ = 0;  // On perf's clock.
  uint64_t answers_due_at_ = 0;
  std::set<std::string> python_problems_;
  std::string failure_;   // The first failure, since later ones usually follow from it.
  std::string ended_by_;  // See RecordResult.
};

}  // namespace weave::record
