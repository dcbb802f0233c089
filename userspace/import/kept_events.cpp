#include "import/kept_events.h"

#include <utility>

#include "import/queue_check.h"

namespace weave::importers {
namespace {

using timeline::Emitter;
using timeline::GpuEvent;
using timeline::OperationKind;
using timeline::Sink;

bool is_possible(KeptEvents& kept, uint64_t start, uint64_t end, const char* stream,
                 Position position) {
  if (start <= end && kept.files[position.file].bounds.allows(start, end)) return true;
  kept.lose(stream, "an impossible time", position);
  return false;
}

Emitter owner_of(const KeptEvents& kept, Emitter emitter, uint32_t agent) {
  if (const auto owner = kept.owners.find(agent); owner != kept.owners.end())
    emitter.pid = owner->second;
  return emitter;
}

void replay_gpu_events(KeptEvents& kept, Sink& sink) {
  FlatMap<bool> is_named;  // By emitter and kernel id.
  QueueCheck queues;
  kept.gpu_events.drain([&](const Kept<GpuEvent>& one) {
    GpuEvent event = one.event;
    if (!is_possible(kept, event.start, event.end, stream_of(event), one.position)) return;
    // Even on a clock that starts with the trace, a time of 0 is before any launch.
    if (event.start == 0 && event.correlation != 0 && kept.first_call_start.value_or(0) > 0)
      return kept.lose(stream_of(event), "never timed", one.position);
    event.emitter = owner_of(kept, event.emitter, event.agent);
    if (event.kind == OperationKind::kKernel &&
        !std::exchange(is_named[{event.emitter.key(), event.kernel_id}], true)) {
      kept.recording.names.add_name(event.emitter, event.kernel_id,
                                    kept.names.text(static_cast<uint32_t>(event.kernel_id)));
    }
    queues.add(event);
    sink.gpu_event(event);
  });
  if (queues.has_doubts())
    kept.recording.warnings.push_back(queues.explain(kept.files[0].path, kept.names));

  kept.syncs.drain([&](timeline::Sync sync) {
    sync.emitter = owner_of(kept, sync.emitter, sync.waiting.agent);
    sync.awaited.agent = queues.agent_of(sync.emitter, sync.awaited);
    sink.sync(sync);
  });
  kept.points.drain([&](const Kept<timeline::CounterPoint>& one) {
    if (is_possible(kept, one.event.since, one.event.time, "counter values", one.position))
      sink.counter_point(one.event);
  });
}

void replay_slices(KeptEvents& kept, Sink& sink) {
  kept.slices.drain([&](KeptSlice slice) {
    if (!is_possible(kept, slice.start, slice.end, stream_of(slice.kind), slice.position)) return;
    if (slice.kind != SliceKind::kCall && kept.run_start < kept.run_end) {
      if (slice.end < kept.run_start || slice.start > kept.run_end) return;
      slice.start = std::max(slice.start, kept.run_start);
      slice.end = std::min(slice.end, kept.run_end);
    }
    const timeline::Range range = {.pid = slice.emitter.pid,
                                   .tid = slice.tid,
                                   .start = slice.start,
                                   .end = slice.end,
                                   .name = kept.names.text(slice.name)};
    switch (slice.kind) {
      case SliceKind::kCall:
        return sink.api_call({.emitter = slice.emitter,
                              .tid = slice.tid,
                              .correlation = slice.correlation,
                              .start = slice.start,
                              .end = slice.end,
                              .name = range.name,
                              .stack_id = slice.stack_id});
      case SliceKind::kRange:
        return slice.start == slice.end ? sink.mark(range) : sink.range(range);
      case SliceKind::kFunctionCall:
        return sink.function_call(range);
      case SliceKind::kOperatorCall:
        return sink.operator_call(range);
      case SliceKind::kModuleCall:
        return sink.module_call(range);
    }
  });
  kept.range_bytes.drain([&](const timeline::RangeBytes& size) { sink.range_bytes(size); });
}

void replay_thread_events(KeptEvents& kept, Sink& sink) {
  perfdata::EventCount sampled = {.name = "CPU samples"};
  kept.samples.drain([&](const Kept<timeline::SampleEvent>& one) {
    if (!is_possible(kept, one.event.time, one.event.time, "CPU samples", one.position)) return;
    ++sampled.samples;
    sampled.period += one.event.period;
    sink.cpu_sample(one.event);
  });
  if (sampled.samples > 0) kept.recording.events.push_back(sampled);
  kept.switches.drain([&](const Kept<timeline::SwitchEvent>& one) {
    if (is_possible(kept, one.event.time, one.event.time, "context switches", one.position))
      sink.context_switch(one.event);
  });
}

void describe_devices(KeptEvents& kept, const std::string& worker) {
  for (auto& [key, device] : kept.devices) {
    const auto [emitter, agent] = key;
    if (device.identity.empty()) device.identity = fmt::format("device {} of {}", agent, worker);
    if (device.name.empty()) device.name = fmt::format("device {}", agent);
    kept.recording.names.add_device(emitter, agent, device);
  }
}

void describe_losses(KeptEvents& kept) {
  for (const auto& [key, lost] : kept.losses) {
    const KeptFile& file = kept.files[lost.first.file];
    const std::string place =
        file.unit != nullptr ? fmt::format("at {} {} of", file.unit, uint64_t{lost.first.offset})
                             : "in";
    const std::string name = file.path.substr(file.path.rfind('/') + 1);
    kept.recording.lose(
        key.first,
        fmt::format("{}, {}{} {}", key.second, lost.count > 1 ? "first " : "", place, name),
        lost.count);
  }
}

}  // namespace

void replay(KeptEvents& kept, Sink& sink, const std::string& worker) {
  sink.imported_stacks(kept.stacks);
  replay_gpu_events(kept, sink);
  replay_slices(kept, sink);
  replay_thread_events(kept, sink);
  describe_devices(kept, worker);
  describe_losses(kept);
}

}  // namespace weave::importers
