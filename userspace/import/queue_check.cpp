#include "import/queue_check.h"

#include <fmt/core.h>

#include <utility>

#include "symbols/demangle.h"

namespace weave::importers {
namespace {

using timeline::GpuEvent;

uint64_t duration_of(const GpuEvent& event) { return event.end - event.start; }

// The nodes of a graph run side by side under one stream's number, and so may the packets of an AMD
// queue. A dependent launch overlaps the kernel before it, but only for microseconds.
bool covers(const GpuEvent& kernel, const GpuEvent& later) {
  constexpr uint64_t kLongestOverlapNs = 1'000'000;
  return kernel.kind == timeline::OperationKind::kKernel && later.kind == kernel.kind &&
         kernel.emitter.family != timeline::StreamFamily::kAmd && !kernel.in_graph &&
         later.correlation > kernel.correlation && later.start >= kernel.start &&
         later.end + kLongestOverlapNs < kernel.end;
}

}  // namespace

void QueueCheck::add(const GpuEvent& event) {
  Queue& queue = queues_[{event.emitter.key(), uint64_t{event.agent} << 32 | event.queue}];
  if (event.end > queue.latest.end) {
    queue = {.latest = event};
  } else if (covers(queue.latest, event) && !std::exchange(queue.is_latest_doubtful, true)) {
    ++doubtful_count_;
    if (duration_of(queue.latest) > duration_of(longest_doubtful_))
      longest_doubtful_ = queue.latest;
  }
}

std::string QueueCheck::explain(const std::string& path, const Interner& names) const {
  constexpr size_t kNameWidth = 48;
  return fmt::format(
      "{} has kernels that outlast later ones of their own stream, {} in all. Their durations are "
      "probably wrong, so the GPU seems busier than it was. The longest is {}, with {:.3f} s.",
      path, doubtful_count_,
      symbols::shorten(names.text(static_cast<uint32_t>(longest_doubtful_.kernel_id)), kNameWidth),
      static_cast<double>(duration_of(longest_doubtful_)) / 1e9);
}

uint32_t QueueCheck::agent_of(timeline::Emitter emitter, const timeline::QueuePoint& point) const {
  uint32_t agent = point.agent;
  for (const auto& [key, queue] : queues_.entries()) {
    if (queue.latest.emitter != emitter || queue.latest.queue != point.queue) continue;
    if (queue.latest.agent == point.agent) return point.agent;
    agent = queue.latest.agent;
  }
  return agent;
}

}  // namespace weave::importers
