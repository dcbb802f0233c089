#include "timeline/trace.h"

#include "base/progress.h"
#include "timeline/loader.h"

namespace weave::timeline {

const char* name_of(OperationKind kind) {
  constexpr const char* kNames[] = {"kernel", "to_device", "to_host", "on_device", "fill", "other"};
  return kNames[static_cast<size_t>(kind)];
}

Trace::Trace(const TraceOptions& options) {
  Hosts hosts;
  for (const std::string& file : options.files) Loader(*this, hosts).load(file, options.symfs);
  hosts.explain(warnings);
  finish();
}

Trace::Trace(const std::function<Recording(Sink&)>& feed) {
  Hosts hosts;
  Loader(*this, hosts).load(feed);
  finish();
}

Trace::~Trace() = default;

void Trace::finish() {
  Progress::begin("sorting");
  works = work_list_.sorted();
  calls = call_list_.sorted();
  ranges = range_list_.sorted();
  marks = mark_list_.sorted();
  samples = sample_list_.sorted();
  switches = switch_list_.sorted();
  contexts = context_list_.sorted();
  points = point_list_.sorted();
  if (calls.size() > UINT32_MAX) throw Error("there are over 4 billion API calls");
  for (uint32_t i = 0; i < calls.size(); ++i) {
    const Span& call = calls[i];
    if (call.correlation != 0)
      launch_list_.add({call.correlation, call.pid << 1 | (call.amd ? 1 : 0), i});
  }
  launches_ = launch_list_.sorted();
  std::ranges::sort(lost_times);
  if (extent.start > extent.end) extent = {0, 0};
}

// Ids repeat after an exec, or when a pid is reused, and nested calls may share one. So this is the
// last that began before the work, or else the first.
const Span* Trace::launch_of(const Work& work) const {
  constexpr size_t kMostAlike = 256;
  const Launch key = {work.correlation, work.pid << 1 | work.amd, 0};
  thread_local size_t hint = 0;
  const size_t first = hint =
      partition_near(launches_, hint, [&](const Launch& launch) { return launch < key; });
  const Span* best = nullptr;
  for (size_t i = first; i < launches_.size() && !(key < launches_[i]) && i - first < kMostAlike;
       ++i) {
    const Span& call = calls[launches_[i].call];
    const auto rank = [&](const Span& span) {
      return span.start <= work.start ? std::pair(0, work.start - span.start)
                                      : std::pair(1, span.start);
    };
    // A runtime's call holds the driver's, under the same id.
    const auto holds = [](const Span& outer, const Span& inner) {
      return outer.tid == inner.tid && outer.start <= inner.start && inner.end <= outer.end;
    };
    if (best == nullptr || holds(call, *best) || (!holds(*best, call) && rank(call) < rank(*best)))
      best = &call;
  }
  return best;
}

}  // namespace weave::timeline
