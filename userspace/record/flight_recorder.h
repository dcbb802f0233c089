// Keeps the last stretch of a recording in memory, and writes it to a file when the job ends, on
// request, and when a trigger fires.
//
// A dump goes through three phases, which the capture moves on without ever waiting:
//
//   1. The job is looked at, for the present stack of each thread. The window ends after that.
//   2. The records up to that end arrive, which takes perf about half a second.
//   3. Another thread writes a snapshot of the window.
#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <string>

#include "base/background.h"
#include "flight/triggers.h"
#include "flight/window.h"
#include "record/dump_writer.h"
#include "record/perf_clock.h"
#include "record/record.h"
#include "record/rings.h"

namespace weave::record {

// Times are on the host's CLOCK_BOOTTIME.
class FlightRecorder final : public Destination {
 public:
  // `files` are those of the last window, to whose path the other dumps add a number. Throws Error
  // if they could not be written.
  FlightRecorder(const RecordJob& job, FileOptions files);
  ~FlightRecorder() override;

  // Says, for the user, what is kept and how to get it.
  std::string describe() const;
  // The clock must outlive all later calls.
  void set_clock(const PerfClock& clock);
  void set_recording(bool recording);

  // Returns false if a live view takes all dumps.
  bool request_by_user();
  // Returns 0 or an errno.
  int request_by_job();
  // Call this now and then, with a time up to which the GPU's records have arrived.
  void look_for_stalls(const Rings& rings, uint64_t until);

  // Returns true if a dump is wanted, which is then in its first phase.
  bool begin_dump();
  bool is_looking_at_job() const { return dump_ && dump_->end == 0; }
  // Ends that phase, and returns the end of the window.
  uint64_t end_window();
  // Takes the time up to which perf's records have been added.
  bool is_ready_to_write(uint64_t written_until) const;
  void write_dump(const Rings& rings, perfdata::SideChunks facts,
                  std::optional<symbols::NeededSymbols> symbols);

  // No window lasts beyond this instant, however long it takes to stop perf and to name functions.
  void end_recording(const Rings& rings);

  void begin(perfdata::FileDescription description, const perfdata::SideChunks& preamble) override;
  void add_record(std::string_view bytes) override { triggers_.add(window_->add(bytes)); }
  // The plan refuses that transport.
  void add_side_records(const perfdata::SideChunks& /*chunks*/) override {}
  void add_wakeups(std::span<const perfdata::OutsideWakeup> wakeups) override;
  void add_facts(const perfdata::SideChunks& chunks) override { facts_.append(chunks); }
  bool has_definition(weave_stream stream, uint32_t pid, uint32_t id) const override;

  // Drops what has become too old.
  void check_limits() override;
  std::string limit_reached() const override { return ""; }
  void flush() override {}

  void announce_end() override;
  std::string finish(bool has_succeeded) override;
  void discard() override;

 private:
  uint64_t now() const { return clock_->boottime_now(); }
  bool take_one_of_max_dumps();
  uint64_t start_of_window_until(uint64_t end) const;
  DumpContents take_contents(Dump& dump);
  void write_in_background(const perfdata::SideChunks& facts,
                           std::optional<symbols::NeededSymbols> symbols);
  void write_waiting_dumps();

  const RecordJob& job_;
  const FileOptions files_;
  const uint64_t window_ns_, max_bytes_;
  const PerfClock* clock_ = nullptr;
  perfdata::FileDescription description_;
  perfdata::SideChunks facts_;
  std::optional<flight::Window> window_;
  std::deque<perfdata::OutsideWakeup> wakeups_;
  flight::Triggers triggers_;
  std::vector<perfdata::UnfinishedWork> unfinished_;  // As it was at the latest dump, or the end.

  bool recording_ = false;
  uint64_t earliest_start_ = 0;  // It is 0 until the recording has started.
  uint64_t ended_at_ = UINT64_MAX;
  bool is_requested_ = false;
  std::optional<perfdata::DumpWindow> dump_;  // The one that is in its first two phases.
  uint32_t dumps_written_ = 0, limited_dumps_ = 0;
  std::optional<FileDestination> last_files_;  // They are made when the end is announced.
  std::atomic<bool> is_writing_ = false;
  Background writer_;
};

}  // namespace weave::record
