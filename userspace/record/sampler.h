// Reads each counter source at its own rate, on background threads.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "record/source_outcome.h"
#include "uapi/weave_schema.h"

namespace weave::record {

// The quick sources share one thread, because waking up costs about as much as reading them. Each
// slow source has a thread of its own, so that it delays no other.
class Sampler {
 public:
  // Receives a batch of records. It may be called from several threads at once.
  using Send = std::function<void(std::span<const weave_source_record>)>;

  // Starts paused. If `cpus` is not empty, the threads run only on those.
  Sampler(std::vector<counters::OpenSource> sources, const std::vector<uint32_t>& cpus, Send send);
  ~Sampler();

  // Reads every source once, to start or to end its series, and sends all records that are waiting.
  void set_recording(bool recording);

  // Returns one for each source, in the order in which they were given.
  std::vector<SourceOutcome> outcomes();

 private:
  class Poller;

  std::vector<counters::OpenSource> sources_;
  Send send_;
  std::vector<std::unique_ptr<Poller>> pollers_;  // The first reads all of the quick sources.
};

}  // namespace weave::record
