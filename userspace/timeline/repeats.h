#pragma once

#include "base/flat_map.h"
#include "perfdata/sample.h"

namespace weave::timeline {

// Finds the records that perf wrote twice. perf 6.1.187, for one, reads a ring's head twice as it
// drains it, and writes whatever came in between again on the next round.
//
// One thread's records on one CPU pass through one ring, in the order of their emit times. So a
// record is a repeat if its time goes back, or if it is the last one again.
class Repeats {
 public:
  bool is_repeat(const perfdata::Event& event, const perfdata::Sample& sample, uint64_t emit_time) {
    Last& last = last_[{event.attr.config << 32 ^ sample.cpu, sample.tid}];
    // Enough to tell apart two records that a coarse clock gave one time.
    uint64_t hash = sample.raw.size();
    for (size_t at = 0; at + 8 <= std::min<size_t>(sample.raw.size(), 64); at += 8)
      hash = hash * 31 + perfdata::load<uint64_t>(&sample.raw[at]);
    if (emit_time < last.emit_time || (emit_time == last.emit_time && hash == last.hash))
      return true;
    last = {emit_time, hash};
    return false;
  }

 private:
  struct Last {
    uint64_t emit_time = 0;
    size_t hash = 0;
  };

  FlatMap<Last> last_;
};

}  // namespace weave::timeline
