#pragma once

#include "base/flat_map.h"
#include "perfdata/sample.h"

namespace weave::timeline {

// Finds the records that perf wrote twice. perf 6.1.187, for one, reads a ring's head twice as it
// drains it, and writes whatever came in between again on the next round.
//
// One thread's records on one CPU pass through one ring, in the order of their emit times. So a
// record is a repeat if its time goes back, or if it is the last one again. The exception is
// `perf record --overwrite`, whose rings are written newest first.
class Repeats {
 public:
  bool is_repeat(const perfdata::Event& event, const perfdata::Sample& sample, uint64_t emit_time) {
    if (event.attr.write_backward) return false;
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

  // A counter's samples have no emit time and may be all alike, but an id has one ring. Under a
  // coarse clock they share times too, so a repeat is known only by a time that goes back.
  bool is_counter_repeat(const perfdata::Event& event, const perfdata::Sample& sample) {
    if (event.attr.write_backward || sample.id == 0) return false;
    LastSample& last = last_sample_[{sample.id, sample.cpu}];
    last.repeating = sample.time < last.time || (last.repeating && sample.time == last.time);
    last.time = std::max(last.time, sample.time);
    return last.repeating;
  }

 private:
  struct Last {
    uint64_t emit_time = 0;
    size_t hash = 0;
  };

  struct LastSample {
    uint64_t time = 0;
    bool repeating = false;
  };

  FlatMap<Last> last_;
  FlatMap<LastSample> last_sample_;
};

}  // namespace weave::timeline
