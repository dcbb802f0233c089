// The perf.data that the recorder writes. It takes perf's records and our own, and keeps them in an
// order that stock perf accepts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "emit/pack.h"
#include "perfdata/writer.h"
#include "record/destination.h"
#include "record/own_events.h"
#include "record/perf_clock.h"

namespace weave::record {

// Only the constructor throws Error.
class RecordingFile {
 public:
  struct Options {
    uint32_t own_kinds;  // See OwnEvents. The stream of the sources is always among them.
    bool has_rounds;  // It must be false if perf's records may come any time after they happened.
  };

  // `description` is perf's, or empty if perf is not running. Our own events are added to it. The
  // destination must be begun with it before any record is added.
  RecordingFile(perfdata::FileDescription& description, const Options& options,
                Destination& destination);

  const PerfClock& clock() const { return clock_; }
  const OwnEvents& own_events() const { return own_events_; }
  // See Destination::has_definition().
  bool has_definition(weave_stream stream, uint32_t pid, uint32_t id) const {
    return destination_.has_definition(stream, pid, id);
  }

  // Takes one whole record.
  void add_record(std::string_view bytes) { destination_.add_record(bytes); }
  // Writes a record that is not a sample. `body` must fill whole words.
  void add_task_record(uint32_t type, uint16_t misc, std::string_view body, uint32_t pid,
                       uint32_t tid, uint64_t perf_time);
  void add_sample(OwnSample sample);

  // Packs one of our records, and adds it with the rest of `sample`.
  template <class Record>
  void add_sample(OwnSample sample, const Record& record) {
    char packed[kLargestPacked];
    sample.packed = {packed, emit::pack_as<Record>(&record, sample.time, packed)};
    add_sample(sample);
  }

  // Writes out what has been added.
  void flush();

 private:
  void end_round_if_due();

  Destination& destination_;
  OwnEvents own_events_;
  PerfClock clock_;
  bool has_rounds_;
  // These two are on CLOCK_BOOTTIME.
  uint64_t round_started_at_;
  uint64_t earliest_time_;  // No sample may be older.
  std::string record_;      // Kept between calls so that its memory is reused.
};

}  // namespace weave::record
