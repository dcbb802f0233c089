// Finds the records that perf wrote twice. perf 6.1.187, for one, reads a ring's head twice as it
// drains the ring, and writes whatever came in between again on its next round.
//
// Both tests rely on a ring being written in the order of time. `perf record --overwrite` writes
// the newest record first, so nothing in such a recording is taken for a repeat.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "base/flat_map.h"
#include "perfdata/sample.h"

namespace weave::timeline {

class Repeats {
 public:
  // One thread's records on one CPU pass through one ring, in the order of their emit times. So a
  // record is a repeat if its time goes back, or if it is the last record again.
  [[gnu::always_inline]] bool is_repeat(const perfdata::Event& event,
                                        const perfdata::Sample& sample, uint64_t emit_time) {
    if (event.attr.write_backward) return false;
    LastRecord& last = last_record_[{event.attr.config << 32 ^ sample.cpu, sample.tid}];
    if (emit_time < last.emit_time || (emit_time == last.emit_time && last.is_like(sample.raw)))
      return true;
    last.emit_time = emit_time;
    last.keep_start_of(sample.raw);
    return false;
  }

  // A counter's samples have no emit time and may all be alike, and under a coarse clock they even
  // share their times. But each id has one ring. So a run of repeats starts where the time goes
  // back, and lasts until the time passes the latest that was seen.
  bool is_counter_repeat(const perfdata::Event& event, const perfdata::Sample& sample) {
    if (event.attr.write_backward || sample.id == 0) return false;
    LastSample& last = last_sample_[{sample.id, sample.cpu}];
    last.repeating = sample.time < last.time || (last.repeating && sample.time == last.time);
    last.time = std::max(last.time, sample.time);
    return last.repeating;
  }

 private:
  // The start of a record is enough to tell apart two to which a coarse clock gave the same time.
  struct LastRecord {
    uint64_t emit_time = 0;
    size_t size = 0;
    std::array<std::byte, 64> start = {};

    void keep_start_of(Bytes raw) {
      size = raw.size();
      // Nearly every record takes the first branch, whose fixed size needs no call of memcpy().
      if (size >= start.size()) {
        memcpy(start.data(), raw.data(), start.size());
      } else {
        std::ranges::copy(raw, start.begin());
      }
    }

    bool is_like(Bytes raw) const {
      return raw.size() == size &&
             memcmp(raw.data(), start.data(), std::min(size, start.size())) == 0;
    }
  };

  struct LastSample {
    uint64_t time = 0;
    bool repeating = false;
  };

  FlatMap<LastRecord> last_record_;  // By tracepoint, CPU and thread.
  FlatMap<LastSample> last_sample_;  // By id and CPU.
};

}  // namespace weave::timeline
