#include "timeline/streams.h"

#include "base/schema.h"
#include "timeline/counters.h"
#include "timeline/recording.h"

namespace weave::timeline {
namespace {

using perfdata::Sample;
using perfdata::Tracepoint;

struct KnownEvent {
  std::string_view system;
  std::string_view event;
  std::string_view record;  // It names the layout, which several events may share.
};

// The module fires the first four itself. The next three are AMD's names under user_events.
#define KNOWN_EVENT(id, system, event, record) {#system, #event, #record},
constexpr KnownEvent kKnownEvents[] = {{"amdgpu_pmu", "counter_sample", "sample"},
                                       {"amdgpu_pmu", "counter_gap", "gap"},
                                       {"weave", "pmu_sample", "sample"},
                                       {"weave", "pmu_gap", "gap"},
                                       {"amdgpu_pmu", "rocprof_kernel_dispatch", "dispatch"},
                                       {"amdgpu_pmu", "rocprof_hsa_api", "api"},
                                       {"amdgpu_pmu", "rocprof_hip_api", "api"},
                                       WEAVE_STREAMS(KNOWN_EVENT)};

const KnownEvent* find_known_event(const Tracepoint& format) {
  std::string_view event = format.name;
  if (format.system == "user_events" && event.starts_with(kUserEventPrefix))
    event.remove_prefix(std::string_view(kUserEventPrefix).size());
  for (const KnownEvent& known : kKnownEvents) {
    if (known.event == event) return &known;
  }
  return nullptr;
}

// AMD's user_events spell this field in two ways.
perfdata::Field correlation_of(const Tracepoint& format) {
  return format["correlation_id"] ? format["correlation_id"] : format["correlation"];
}

OperationKind copy_kind(uint64_t kind) {
  switch (kind) {
    case WEAVE_COPY_TO_DEVICE:
      return OperationKind::kToDevice;
    case WEAVE_COPY_TO_HOST:
      return OperationKind::kToHost;
    case WEAVE_COPY_ON_DEVICE:
      return OperationKind::kOnDevice;
    case WEAVE_COPY_FILL:
      return OperationKind::kFill;
    default:
      return OperationKind::kOtherCopy;
  }
}

HostMemory host_memory_of(uint32_t flags) {
  if ((flags & WEAVE_WORK_PAGEABLE) != 0) return HostMemory::kPageable;
  return (flags & WEAVE_WORK_PINNED) != 0 ? HostMemory::kPinned : HostMemory::kUnknown;
}

// The fields that kernels and copies have in common.
struct GpuEventFields {
  GpuEventFields(const Tracepoint& format, StreamFamily stream_family)
      : correlation(correlation_of(format)),
        start(format["start_ts"]),
        end(format["end_ts"]),
        agent(format["agent_id"]),
        queue(format["queue_id"]),
        flags(format["flags"]),
        family(stream_family) {}

  GpuEvent read(const Sample& sample) const {
    const Bytes raw = sample.raw;
    const uint32_t bits = flags.u32(raw);
    return {.emitter = {sample.pid, family},
            .correlation = correlation.number(raw),
            .start = start.number(raw),
            .end = end.number(raw),
            .agent = agent.u32(raw),
            .queue = queue.u32(raw),
            .in_graph = (bits & WEAVE_WORK_GRAPH) != 0,
            .host_memory = host_memory_of(bits)};
  }

  perfdata::Field correlation, start, end, agent, queue, flags;
  StreamFamily family;
};

struct QueuePointFields {
  QueuePointFields(const Tracepoint& format, const std::string& prefix)
      : correlation(format[prefix + "correlation_id"]),
        agent(format[prefix + "agent_id"]),
        queue(format[prefix + "queue_id"]) {}

  QueuePoint read(Bytes raw) const {
    return {
        .correlation = correlation.number(raw), .agent = agent.u32(raw), .queue = queue.u32(raw)};
  }

  perfdata::Field correlation, agent, queue;
};

}  // namespace

Decoder StreamDecoders::decoder_for(const Tracepoint& format) {
  const KnownEvent* known = find_known_event(format);
  if (known == nullptr) return {};
  const StreamFamily family =
      known->system == "amdgpu_pmu" ? StreamFamily::kAmd : StreamFamily::kWeave;

  // Someone else's event may have the same name, so one telling field must be there too.
  const auto is = [&](std::string_view record, std::string_view field) {
    return known->record == record && format[field];
  };
  if (is("dispatch", "kernel_id")) return dispatch(format, family);
  if (is("copy", "correlation_id")) return copy(format, family);
  if (is("api", "operation")) return api(format, family);
  if (is("name", "kernel_id")) return name(format, family);
  if (is("device", "agent_id")) return device(format, family);
  if (is("stack", "stack_id")) return stack(format);
  if (is("frame", "frame_id")) return frame(format);
  if (is("sync", "awaited_queue_id")) return sync(format);
  if (is("payload", "communicator")) return payload(format);
  if (is("dropped", "stream")) return dropped(format);
  if (is("range", "range_id")) return range_begin(format);
  if (is("range_end", "range_id")) return range_end(format);
  if (is("mark", "emit_ts")) return mark(format);
  if (is("counter", "exponent")) return counters_.user_counter(format);
  if (is("source", "since")) return counters_.source_reading(format);
  if (is("sample", "counter_name")) return counters_.module_reading(format);
  if (is("gap", "counter_name")) return counters_.module_gap(format);
  return {};
}

inline bool StreamDecoders::check_times(uint64_t start, uint64_t end, std::string_view stream) {
  if (start != 0 && start <= end) return true;
  recording_.lose(stream, "no start time, or an end before it", 1);
  return false;
}

Decoder StreamDecoders::dispatch(const Tracepoint& format, StreamFamily family) {
  return [this, common = GpuEventFields(format, family), kernel = format["kernel_id"],
          short_name = format["short_name"]](const Sample& sample) {
    GpuEvent event = common.read(sample);
    event.kernel_id = kernel.number(sample.raw);
    if (!check_times(event.start, event.end, "kernels")) return;
    if (recording_.names.needs_short_name(event.emitter, event.kernel_id))
      recording_.names.add_short_name(event.emitter, event.kernel_id, short_name.text(sample.raw));
    latest_kernel_ends_[{sample.pid, 0}] = event.end;
    sink_.gpu_event(event);
  };
}

Decoder StreamDecoders::copy(const Tracepoint& format, StreamFamily family) {
  return [this, common = GpuEventFields(format, family), kind = format["kind"],
          bytes = format["bytes"]](const Sample& sample) {
    GpuEvent event = common.read(sample);
    event.kind = copy_kind(kind.number(sample.raw));
    event.bytes = bytes.number(sample.raw);
    if (check_times(event.start, event.end, "copies")) sink_.gpu_event(event);
  };
}

Decoder StreamDecoders::api(const Tracepoint& format, StreamFamily family) {
  return [this, family, correlation = correlation_of(format), start = format["start_ts"],
          end = format["end_ts"], thread = format["thread_id"], flags = format["flags"],
          name = format["operation_name"], operation = format["operation"],
          runtime = format.name.ends_with("hsa_api") ? "HSA" : "HIP"](const Sample& sample) {
    const Bytes raw = sample.raw;
    // Some of AMD's records give only the number of the function.
    const std::string numbered =
        name ? "" : fmt::format("{} operation {}", runtime, operation.number(raw));
    // A batched record is sent later, perhaps by another thread, so the sample's thread and stack
    // are not the call's. AMD's own records have no flags, and are all sent like that.
    const bool batched = !flags || (flags.number(raw) & WEAVE_API_BATCHED) != 0;
    const uint32_t stack_id =
        has_stack_definitions_ ? flags.u32(raw) >> WEAVE_API_STACK_ID_SHIFT : 0;
    const bool has_stack =
        stack_id == 0 && (!sample.callchain.empty() || !sample.registers.empty());
    const ApiCall call = {.emitter = {sample.pid, family},
                          .tid = batched ? thread.u32(raw) : sample.tid,
                          .correlation = correlation.number(raw),
                          .start = start.number(raw),
                          .end = end.number(raw),
                          .name = name ? name.text(raw) : numbered,
                          .waits = (flags.number(raw) & WEAVE_API_WAITS) != 0,
                          .sample = has_stack && !batched ? &sample : nullptr,
                          .stack_id = stack_id};
    if (!check_times(call.start, call.end, "API calls")) return;
    latest_call_ends_[{sample.pid, 0}] = call.end;
    sink_.api_call(call);
  };
}

Decoder StreamDecoders::name(const Tracepoint& format, StreamFamily family) {
  return [this, family, kernel = format["kernel_id"], offset = format["offset"],
          total = format["total"], text = format["text"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    recording_.names.add_chunk({sample.pid, family}, kernel.number(raw), offset.u32(raw),
                               total.u32(raw), text.text(raw));
  };
}

Decoder StreamDecoders::device(const Tracepoint& format, StreamFamily family) {
  return [this, family, agent = format["agent_id"], identity = format["identity"],
          name = format["name"], flags = format["flags"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    DeviceIdentity device = {std::string(identity.text(raw)), std::string(name.text(raw))};
    if ((flags.u32(raw) & WEAVE_DEVICE_NUMBERED) != 0)
      device.number = flags.u32(raw) >> WEAVE_DEVICE_NUMBER_SHIFT;
    recording_.names.add_device({sample.pid, family}, agent.u32(raw), std::move(device));
  };
}

Decoder StreamDecoders::sync(const Tracepoint& format) {
  static_assert(static_cast<int>(SyncKind::kQueueForOutside) == WEAVE_SYNC_QUEUE_FOR_OUTSIDE &&
                QueuePoint::kNoQueue == WEAVE_NO_QUEUE);
  return
      [this, waiting = QueuePointFields(format, ""), awaited = QueuePointFields(format, "awaited_"),
       kind = format["kind"], flags = format["flags"]](const Sample& sample) {
        const Bytes raw = sample.raw;
        if (kind.u32(raw) > WEAVE_SYNC_QUEUE_FOR_OUTSIDE) return;  // A later release may add kinds.
        const bool is_amd = (flags.u32(raw) & WEAVE_IDS_OF_AMD) != 0;
        sink_.sync({.emitter = {sample.pid, is_amd ? StreamFamily::kAmd : StreamFamily::kWeave},
                    .waiting = waiting.read(raw),
                    .awaited = awaited.read(raw),
                    .kind = static_cast<SyncKind>(kind.u32(raw))});
      };
}

Decoder StreamDecoders::payload(const Tracepoint& format) {
  return [this, start = format["start_ts"], bytes = format["bytes"]](const Sample& sample) {
    if (const uint64_t size = bytes.number(sample.raw); size != 0)
      sink_.range_bytes(
          {.pid = sample.pid, .range_start = start.number(sample.raw), .bytes = size});
  };
}

Decoder StreamDecoders::stack(const Tracepoint& format) {
  return [this, stack_id = format["stack_id"], offset = format["offset"], total = format["total"],
          flags = format["flags"], frames = format["frames"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    const uint32_t id = stack_id.u32(raw);
    bool& is_defined = is_stack_defined_[{sample.pid, id}];
    if (is_defined) return;
    StackAssembler& parts = partial_stacks_[{sample.pid, id}];
    is_defined = parts.add_chunk(offset.u32(raw), total.u32(raw), flags.u32(raw), frames.text(raw));
    if (!is_defined) return;
    sink_.stack_definition(
        {.pid = sample.pid, .id = id, .perf_time = sample.time, .stack = &parts.stack()});
    partial_stacks_.erase({sample.pid, id});
  };
}

Decoder StreamDecoders::frame(const Tracepoint& format) {
  return [this, id = format["frame_id"], kind = format["kind"], function = format["function"],
          file = format["file"], line = format["line"],
          first_line = format["first_line"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    sink_.frame_definition({.pid = sample.pid,
                            .id = id.u32(raw),
                            .kind = kind.u32(raw),
                            .function = function.text(raw),
                            .file = file.text(raw),
                            .line = line.u32(raw),
                            .first_line = first_line.u32(raw)});
  };
}

// The recorder reports a full ring right after the records that it held. So the lost records lie
// between the last of those and the report. Likewise, the work that another profiler kept from an
// adapter lies after the last kernel that the adapter got.
Decoder StreamDecoders::dropped(const Tracepoint& format) {
  return [this, stream = format["stream"], cause = format["cause"], count = format["count"],
          emit_time = format["emit_ts"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    recording_.lose(stream.text(raw), cause.text(raw), count.number(raw));
    uint64_t start = 0;
    if (cause.text(raw) == kRingFullCause) start = latest_call_ends_[{sample.pid, 0}];
    if (cause.text(raw) == kRivalProfilerCause) start = latest_kernel_ends_[{sample.pid, 0}];
    if (start != 0 && start < emit_time.number(raw))
      recording_.lost_boottimes.emplace_back(start, emit_time.number(raw));
  };
}

// A range's end record holds all of the range. Its begin record serves only to count the ranges
// that never ended. The two may come in either order, and the second cancels the first.
void StreamDecoders::add_half_range(uint32_t pid, uint64_t id, uint64_t start, bool is_begin) {
  const auto [half, is_new] = half_ranges_.try_emplace({pid, id, start}, is_begin);
  if (!is_new) half_ranges_.erase(half);
}

Decoder StreamDecoders::range_begin(const Tracepoint& format) {
  return [this, id = format["range_id"], time = format["ts"]](const Sample& sample) {
    add_half_range(sample.pid, id.number(sample.raw), time.number(sample.raw), true);
  };
}

Decoder StreamDecoders::range_end(const Tracepoint& format) {
  return [this, id = format["range_id"], start = format["start_ts"], end = format["end_ts"],
          name = format["name"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    const Range range = {.pid = sample.pid,
                         .tid = sample.tid,
                         .start = start.number(raw),
                         .end = end.number(raw),
                         .name = name.text(raw)};
    add_half_range(sample.pid, id.number(raw), range.start, false);
    if (check_times(range.start, range.end, "ranges")) sink_.range(range);
  };
}

Decoder StreamDecoders::mark(const Tracepoint& format) {
  return [this, name = format["name"], time = format["ts"]](const Sample& sample) {
    const uint64_t at = time.number(sample.raw);
    sink_.mark({.pid = sample.pid,
                .tid = sample.tid,
                .start = at,
                .end = at,
                .name = name.text(sample.raw)});
  };
}

void StreamDecoders::finish() {
  uint64_t unended = 0;
  for (const auto& [range, is_begin] : half_ranges_) unended += is_begin ? 1 : 0;
  recording_.lose("ranges", "begun, but no end was recorded", unended);
}

}  // namespace weave::timeline
