#pragma once

#include <unordered_map>

#include "session/source_set.h"
#include "uapi/weave_schema.h"

namespace weave::session {

// Turns a source's readings into records, leaving out those that equal the last.
class Changes {
 public:
  using Records = std::vector<weave_source_record>;

  explicit Changes(const OpenSource& open) : open_(open) {}

  // Takes one read(). A series that is missing from it has ended.
  void take(std::span<const sources::Reading> readings, Records& out);
  // The source could not be read.
  void fail(uint64_t time, Records& out);
  // Ends every series. Readings from before `time` will be ignored.
  void restart(uint64_t time, Records& out);

  // Of the series so far.
  uint64_t series() const { return series_; }

 private:
  struct State {
    std::string instance;
    uint64_t value = 0;
    uint64_t seen = 0;
    uint64_t sent = 0;
    uint64_t round = 0;
    bool wanted = false;
    bool running = false;
    bool failed = false;
  };

  void take_one(const sources::Reading& reading, Records& out);
  void emit(uint64_t key, State& state, uint64_t time, uint32_t flags, Records& out) const;
  void end_missing(Records& out);

  const OpenSource& open_;
  std::unordered_map<uint64_t, State> states_;
  uint64_t round_ = 0;
  size_t in_round_ = 0;
  uint64_t from_ = 0;
  uint64_t series_ = 0;
};

}  // namespace weave::session
