#include "timeline/trace.h"

#include "timeline/recording.h"
#include "timeline/trace_builder.h"
#include "timeline/trace_storage.h"

namespace weave::timeline {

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

Interval Trace::covered_time() const {
  Interval time = {extent.end, extent.start};
  for (const Input& input : inputs)
    time = {std::min(time.start, input.extent.start), std::max(time.end, input.extent.end)};
  return time.start <= time.end ? time : extent;
}

const ThreadSlice* Trace::launch_of(const GpuSlice& slice) const {
  return storage_->launches().find(calls, slice);
}

}  // namespace weave::timeline
