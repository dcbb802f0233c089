// Decodes what the scheduler did, and when records were lost.
#pragma once

#include "timeline/streams.h"

namespace weave::timeline {

class Scheduling {
 public:
  Scheduling(const perfdata::Metadata& meta, Recording& recording, Sink& sink)
      : meta_(meta), recording_(recording), sink_(sink) {}

  // Empty for any other tracepoint.
  Decoder decoder_for(const perfdata::Tracepoint& format);
  void take(const perfdata::Record& record);

  void note_time(uint32_t cpu, uint64_t time) { latest_[cpu % latest_.size()] = time; }

 private:
  Decoder switch_decoder(const perfdata::Tracepoint& f);
  Decoder wake_decoder(const perfdata::Tracepoint& f);

  const perfdata::Metadata& meta_;
  Recording& recording_;
  Sink& sink_;
  std::vector<uint64_t> latest_ = std::vector<uint64_t>(4096);  // By CPU, and so by ring.
};

}  // namespace weave::timeline
