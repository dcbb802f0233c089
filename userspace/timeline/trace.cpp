#include "timeline/trace.h"

#include "base/partition_near.h"
#include "timeline/recording.h"
#include "timeline/trace_builder.h"
#include "timeline/trace_storage.h"

namespace weave::timeline {
namespace {

bool encloses(const ThreadSlice& outer, const ThreadSlice& inner) {
  return outer.tid == inner.tid && outer.start <= inner.start && inner.end <= outer.end;
}

// Several calls can have a slice's correlation id. A runtime's call encloses the driver's under the
// same id, and then the outer one is the launch. Ids also repeat after an exec, or when a pid is
// reused. Then the launch is the last call that began before the slice, or failing that the first.
bool is_better_launch(const ThreadSlice& call, const ThreadSlice& best, const GpuSlice& slice) {
  if (encloses(call, best)) return true;
  if (encloses(best, call)) return false;
  const bool began_before = call.start <= slice.start;
  if (began_before != (best.start <= slice.start)) return began_before;
  return began_before ? call.start > best.start : call.start < best.start;
}

}  // namespace

const char* name_of(OperationKind kind) {
  constexpr const char* kNames[] = {"kernel", "to_device", "to_host", "on_device", "fill", "other"};
  return kNames[static_cast<size_t>(kind)];
}

Trace::Trace(const std::function<void(TraceBuilder&)>& add_inputs, TraceClock clock)
    : slot_stacks{kNoStack}, storage_(std::make_unique<TraceStorage>()) {
  TraceBuilder builder(*this, *storage_, clock);
  add_inputs(builder);
  builder.finish();
  storage_->sort_into(*this);
  std::sort(lost_times.begin(), lost_times.end());
  if (extent.start > extent.end) extent = {0, 0};
}

Trace::Trace(const std::function<Recording(Sink&)>& feed)
    : Trace([&](TraceBuilder& builder) { builder.add_events("", feed); },
            TraceClock::kOfFirstInput) {}

Trace::~Trace() = default;

const ThreadSlice* Trace::launch_of(const GpuSlice& slice) const {
  // The limit keeps a file in which all calls share one id from taking quadratic time.
  constexpr size_t kMaxCandidates = 256;
  const std::span<const Launch> launches = storage_->launches();
  const Launch wanted = {.correlation = slice.correlation,
                         .emitter = Launch::emitter_of(slice.pid, slice.family),
                         .call = 0};

  // The search starts where this thread's last one ended. That affects only its speed.
  thread_local size_t hint = 0;
  const size_t first =
      partition_near(launches, hint, [&](const Launch& launch) { return launch < wanted; });
  hint = first;

  const size_t end = std::min(launches.size(), first + kMaxCandidates);
  const ThreadSlice* best = nullptr;
  for (size_t i = first; i < end && !(wanted < launches[i]); ++i) {
    const ThreadSlice& call = calls[launches[i].call];
    if (best == nullptr || is_better_launch(call, *best, slice)) best = &call;
  }
  return best;
}

}  // namespace weave::timeline
