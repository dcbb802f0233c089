// Decodes the tracepoints that programs emit. They are matched by event and field names, whatever
// their system is called and wherever the fields lie.
#pragma once

#include <functional>

#include "perfdata/sample.h"
#include "perfdata/tracepoints.h"
#include "timeline/recording.h"

namespace weave::timeline {

using Decoder = std::function<void(const perfdata::Sample&)>;

class Counters;

class Streams {
 public:
  Streams(Recording& recording, Counters& counters, Sink& sink)
      : recording_(recording), counters_(counters), sink_(sink) {}

  // Empty for a tracepoint that is not ours.
  Decoder decoder_for(const perfdata::Tracepoint& format);
  void finish();

 private:
  Decoder dispatch(const perfdata::Tracepoint& f, uint32_t amd);
  Decoder copy(const perfdata::Tracepoint& f, uint32_t amd);
  Decoder api(const perfdata::Tracepoint& f, uint32_t amd);
  Decoder name(const perfdata::Tracepoint& f, uint32_t amd);
  Decoder device(const perfdata::Tracepoint& f, uint32_t amd);
  Decoder dropped(const perfdata::Tracepoint& f);
  Decoder range_begin(const perfdata::Tracepoint& f);
  Decoder range_end(const perfdata::Tracepoint& f);
  Decoder mark(const perfdata::Tracepoint& f);

  bool plausible(uint64_t start, uint64_t end, std::string_view stream);
  void toggle_range(uint32_t pid, uint64_t id, uint64_t start, bool begin);

  Recording& recording_;
  Counters& counters_;
  Sink& sink_;
  // Ranges of which one half has been seen, and whether that is the begin.
  std::map<std::tuple<uint32_t, uint64_t, uint64_t>, bool> half_ranges_;
};

}  // namespace weave::timeline
