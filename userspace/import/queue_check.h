// Watches the work on each queue of an import. CUDA's streams run their work in order, so a kernel
// that outlasts later ones of its stream has a wrong duration. Profilers do write such durations.
#pragma once

#include <string>

#include "base/flat_map.h"
#include "base/interner.h"
#include "timeline/events.h"

namespace weave::importers {

class QueueCheck {
 public:
  void add(const timeline::GpuEvent& event);

  bool has_doubts() const { return doubtful_count_ > 0; }
  // `names` has the names of the kernel ids.
  std::string explain(const std::string& path, const Interner& names) const;

  // The agent that has the point's queue. A process's streams have numbers of their own, whatever
  // their device.
  uint32_t agent_of(timeline::Emitter emitter, const timeline::QueuePoint& point) const;

 private:
  struct Queue {
    timeline::GpuEvent latest;  // The one that ends last.
    bool is_latest_doubtful = false;
  };

  FlatMap<Queue> queues_;  // By emitter, and then by agent and queue.
  uint64_t doubtful_count_ = 0;
  timeline::GpuEvent longest_doubtful_;
};

}  // namespace weave::importers
