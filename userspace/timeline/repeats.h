#pragma once

#include <map>
#include <tuple>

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
    Last& last = last_[{event.attr.config, sample.cpu, sample.tid}];
    const size_t hash = std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(sample.raw.data()), sample.raw.size()});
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

  std::map<std::tuple<uint64_t, uint32_t, uint32_t>, Last> last_;
};

}  // namespace weave::timeline
