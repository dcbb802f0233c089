// Merges everything that is recorded into one recording: perf's stream, the job's rings, the wait
// tracer's messages, the polls of threads and the sources' readings.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "record/job_records.h"
#include "record/own_stacks.h"
#include "record/perf_command.h"
#include "record/perf_records.h"
#include "record/poll_records.h"
#include "record/process_snapshot.h"
#include "record/recording_file.h"
#include "record/stack_resolver.h"
#include "record/wait_records.h"

namespace weave::record {

class PerfStream;
struct Plan;
struct RecordJob;

// Only the constructor throws Error.
class Merger {
 public:
  // Begins the destination, and from now on takes the stream's records. perf must have described
  // its events by now, unless it is not running at all.
  Merger(const RecordJob& job, const Plan& plan, const PerfCommand& command, bool has_waits,
         PerfStream& stream, Destination& destination);

  const PerfClock& clock() const { return file_.clock(); }

  // Returns the time, on perf's clock, from which perf's samples are kept.
  uint64_t resume();
  void pause() { job_records_.set_recording(false); }

  // Writes what the process is called and, unless it has yet to exec, what it has mapped.
  void describe_process(uint32_t pid, bool is_before_exec, uint64_t perf_time);

  void drain(Rings& rings);
  void add_readings(std::span<const weave_source_record> readings);
  void add_wakeups(std::span<const perfdata::OutsideWakeup> wakeups);
  WaitRecords& waits() { return waits_; }
  PollRecords& polls() { return polls_; }
  JobRecords& job_records() { return job_records_; }

  // Writes the records that were waiting for perf to deliver its own up to that time.
  void advance_to(uint64_t perf_time) { resolver_.run_until(perf_time); }
  void flush() { file_.flush(); }

  // Returns what the records so far need names for.
  symbols::NeededSymbols needed_symbols() const { return resolver_.needed_symbols(); }

 private:
  perfdata::SideChunks preamble(const RecordJob& job, const Plan& plan,
                                const PerfCommand& command) const;
  void write_side_chunks();

  Destination& destination_;
  perfdata::FileDescription description_;  // The destination takes it when it is begun.
  RecordingFile file_;
  ProcessSnapshots snapshots_;
  StackResolver resolver_;
  perfdata::SideChunks side_chunks_;  // These are waiting to be written.
  PerfRecords perf_records_;
  JobRecords job_records_;
  OwnStacks own_stacks_;
  WaitRecords waits_;
  PollRecords polls_;
};

}  // namespace weave::record
