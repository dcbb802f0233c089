// Turns a counter source's readings into records. Most counters rarely change, so a reading that
// equals the one before it is left out.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "counters/sources/source.h"
#include "uapi/weave_schema.h"

namespace weave::counters {
struct OpenSource;
}

namespace weave::record {

// A series is one counter of one device. It gets a record at its first reading, whenever its value
// or its device's name changes, when its readings start to fail, and when it ends. Each record has
// the time of the reading before it as `since`, so a report knows in which interval a change fell.
class ChangeFilter {
 public:
  using Records = std::vector<weave_source_record>;

  explicit ChangeFilter(const counters::OpenSource& source);
  ~ChangeFilter();

  // Takes the readings of one Source::read(). Where devices come and go, a series that is missing
  // from them has ended.
  void take(std::span<const sources::Reading> readings, Records& out);
  // Gives a record to each series whose latest readings were left out. The series go on.
  void catch_up(Records& out);
  // Marks a gap in every series, because the source could not be read.
  void fail(uint64_t time, Records& out);
  // Ends every series, and ignores later readings that were taken before `time`.
  void restart(uint64_t time, Records& out);
  // Ends every series, and ignores all readings until restart().
  void stop(Records& out) { restart(kStopped, out); }

  // How many series have been recorded, including those that have ended.
  uint64_t series_count() const { return series_count_; }

 private:
  static constexpr uint64_t kStopped = UINT64_MAX;

  struct Series {
    uint32_t device = 0;
    uint32_t counter_id = 0;
    std::string instance;  // The device's name.
    uint64_t value = 0;
    uint64_t read_at = 0;      // The time of the last good reading.
    uint64_t recorded_at = 0;  // The time of the last record.
    uint64_t last_round = 0;   // The last call of take() in which it appeared.
    bool is_wanted = false;
    bool has_baseline = false;  // `value` is from the reading before, with no gap since.
    bool is_failing = false;    // The gap has been recorded already.
  };

  void take_one(const sources::Reading& reading, Records& out);
  void add_record(Series& series, uint64_t time, uint32_t flags, Records& out) const;
  void catch_up(Series& series, Records& out) const;
  void end_missing_series(Records& out);

  const counters::OpenSource& source_;
  std::unordered_map<uint64_t, Series> series_;  // By device and counter id.
  uint64_t round_ = 0;
  size_t series_in_round_ = 0;
  uint64_t start_time_ = 0;
  uint64_t series_count_ = 0;
};

}  // namespace weave::record
