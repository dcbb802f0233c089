// The perf.data that the recorder writes. It takes perf's records and our own, and keeps them in an
// order that stock perf accepts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "emit/pack.h"
#include "perfdata/writer.h"
#include "record/own_events.h"
#include "record/perf_clock.h"
#include "record/size_limit.h"

namespace weave::record {

// Only the constructor throws Error. After a write has failed, failure() says why, and all further
// records are dropped. So are those that would pass the size limit.
class RecordingFile {
 public:
  struct Options {
    uint32_t own_kinds;  // See OwnEvents. The stream of the sources is always among them.
    int compression_level;
    bool has_rounds;  // It must be false if perf's records may come any time after they happened.
  };

  // `description` is perf's, or empty if perf is not running.
  RecordingFile(const Fd& file, const std::string& path, perfdata::FileDescription description,
                const Options& options, SizeLimit& limit);

  const PerfClock& clock() const { return clock_; }
  const OwnEvents& own_events() const { return own_events_; }
  const perfdata::Writer& writer() const { return writer_; }
  const std::string& failure() const { return failure_; }

  // Takes one whole record.
  void add_record(std::string_view bytes);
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

  SizeLimit& limit_;
  OwnEvents own_events_;
  PerfClock clock_;
  perfdata::Writer writer_;
  bool has_rounds_;
  // These two are on CLOCK_BOOTTIME.
  uint64_t round_started_at_;
  uint64_t earliest_time_;  // No sample may be older.
  std::string record_;      // Kept between calls so that its memory is reused.
  std::string failure_;
};

}  // namespace weave::record
