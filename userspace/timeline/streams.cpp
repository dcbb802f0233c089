#include "timeline/streams.h"

#include <algorithm>

#include "emit/schema.h"
#include "timeline/counters.h"

namespace weave::timeline {
namespace {

using perfdata::Sample;
using perfdata::Tracepoint;

struct KnownEvent {
  std::string_view system;
  std::string_view event;
  std::string_view record;
};

#define KNOWN_EVENT(id, system, event, record) {#system, #event, #record},
constexpr KnownEvent kKnownEvents[] = {{"amdgpu_pmu", "counter_sample", "sample"},
                                       {"amdgpu_pmu", "counter_gap", "gap"},
                                       {"weave", "pmu_sample", "sample"},
                                       {"weave", "pmu_gap", "gap"},
                                       {"amdgpu_pmu", "rocprof_kernel_dispatch", "dispatch"},
                                       {"amdgpu_pmu", "rocprof_hsa_api", "api"},
                                       {"amdgpu_pmu", "rocprof_hip_api", "api"},
                                       WEAVE_STREAMS(KNOWN_EVENT)};

// AMD's user_events spell it both ways.
perfdata::Field correlation_of(const Tracepoint& f) {
  return f["correlation_id"] ? f["correlation_id"] : f["correlation"];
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

// What kernels and copies have in common.
struct OperationFields {
  OperationFields(const Tracepoint& f, uint32_t is_amd)
      : correlation(correlation_of(f)),
        start(f["start_ts"]),
        end(f["end_ts"]),
        agent(f["agent_id"]),
        queue(f["queue_id"]),
        amd(is_amd) {}

  Operation read(const Sample& sample) const {
    const Bytes raw = sample.raw;
    return {.emitter = {sample.pid, amd},
            .correlation = correlation.number(raw),
            .start = start.number(raw),
            .end = end.number(raw),
            .kernel_id = 0,
            .bytes = 0,
            .agent = agent.u32(raw),
            .queue = queue.u32(raw),
            .kind = OperationKind::kKernel};
  }

  perfdata::Field correlation, start, end, agent, queue;
  uint32_t amd;
};

}  // namespace

Decoder Streams::decoder_for(const Tracepoint& f) {
  std::string_view event = f.name;
  if (f.system == "user_events" && event.starts_with(emit::kUserEventPrefix))
    event.remove_prefix(strlen(emit::kUserEventPrefix));
  const auto* known = std::ranges::find(kKnownEvents, event, &KnownEvent::event);
  if (known == std::end(kKnownEvents)) return {};
  const uint32_t amd = known->system == "amdgpu_pmu" ? 1 : 0;

  // A field of ours tells our event from a stranger's of the same name.
  const auto is = [&](std::string_view record, std::string_view field) {
    return known->record == record && f[field];
  };
  if (is("dispatch", "kernel_id")) return dispatch(f, amd);
  if (is("copy", "correlation_id")) return copy(f, amd);
  if (is("api", "operation")) return api(f, amd);
  if (is("name", "kernel_id")) return name(f, amd);
  if (is("device", "agent_id")) return device(f, amd);
  if (is("dropped", "stream")) return dropped(f);
  if (is("range", "range_id")) return range_begin(f);
  if (is("range_end", "range_id")) return range_end(f);
  if (is("mark", "emit_ts")) return mark(f);
  if (is("counter", "exponent")) return counters_.user_decoder(f);
  if (is("source", "since")) return counters_.source_decoder(f);
  if (is("sample", "counter_name")) return counters_.reading_decoder(f);
  if (is("gap", "counter_name")) return counters_.gap_decoder(f);
  return {};
}

bool Streams::plausible(uint64_t start, uint64_t end, std::string_view stream) {
  if (start != 0 && start <= end) return true;
  recording_.lose(stream, "no start time, or an end before it", 1);
  return false;
}

Decoder Streams::dispatch(const Tracepoint& f, uint32_t amd) {
  return [this, common = OperationFields(f, amd), kernel = f["kernel_id"],
          short_name = f["short_name"]](const Sample& sample) {
    Operation operation = common.read(sample);
    operation.kernel_id = kernel.number(sample.raw);
    if (!plausible(operation.start, operation.end, "kernels")) return;
    recording_.names.add_short_name(operation.emitter, operation.kernel_id,
                                    short_name.text(sample.raw));
    sink_.operation(operation);
  };
}

Decoder Streams::copy(const Tracepoint& f, uint32_t amd) {
  return [this, common = OperationFields(f, amd), kind = f["kind"],
          bytes = f["bytes"]](const Sample& sample) {
    Operation operation = common.read(sample);
    operation.kind = copy_kind(kind.number(sample.raw));
    operation.bytes = bytes.number(sample.raw);
    if (plausible(operation.start, operation.end, "copies")) sink_.operation(operation);
  };
}

Decoder Streams::api(const Tracepoint& f, uint32_t amd) {
  return [this, amd, correlation = correlation_of(f), start = f["start_ts"], end = f["end_ts"],
          thread = f["thread_id"], flags = f["flags"], name = f["operation_name"],
          operation = f["operation"],
          runtime = f.name.ends_with("hsa_api") ? "HSA" : "HIP"](const Sample& sample) {
    const Bytes raw = sample.raw;
    const std::string numbered =
        name ? "" : fmt::format("{} operation {}", runtime, operation.number(raw));
    const bool batched = !flags || (flags.number(raw) & WEAVE_API_BATCHED) != 0;
    const ApiCall call = {
        .emitter = {sample.pid, amd},
        .tid = batched ? thread.u32(raw) : sample.tid,
        .correlation = correlation.number(raw),
        .start = start.number(raw),
        .end = end.number(raw),
        .name = name ? name.text(raw) : numbered,
        .waits = (flags.number(raw) & WEAVE_API_WAITS) != 0,
        .sample =
            batched || (sample.callchain.empty() && sample.registers.empty()) ? nullptr : &sample};
    if (plausible(call.start, call.end, "API calls")) sink_.api_call(call);
  };
}

Decoder Streams::name(const Tracepoint& f, uint32_t amd) {
  return [this, amd, kernel = f["kernel_id"], offset = f["offset"], total = f["total"],
          text = f["text"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    recording_.names.add_chunk({sample.pid, amd}, kernel.number(raw), offset.u32(raw),
                               total.u32(raw), text.text(raw));
  };
}

Decoder Streams::device(const Tracepoint& f, uint32_t amd) {
  return [this, amd, agent = f["agent_id"], identity = f["identity"],
          name = f["name"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    recording_.names.add_device({sample.pid, amd}, agent.u32(raw),
                                {std::string(identity.text(raw)), std::string(name.text(raw))});
  };
}

Decoder Streams::dropped(const Tracepoint& f) {
  return
      [this, stream = f["stream"], cause = f["cause"], count = f["count"]](const Sample& sample) {
        recording_.lose(stream.text(sample.raw), cause.text(sample.raw), count.number(sample.raw));
      };
}

void Streams::toggle_range(uint32_t pid, uint64_t id, uint64_t start, bool begin) {
  const auto [half, is_new] = half_ranges_.try_emplace({pid, id, start}, begin);
  if (!is_new) half_ranges_.erase(half);
}

Decoder Streams::range_begin(const Tracepoint& f) {
  return [this, id = f["range_id"], time = f["ts"]](const Sample& sample) {
    toggle_range(sample.pid, id.number(sample.raw), time.number(sample.raw), true);
  };
}

Decoder Streams::range_end(const Tracepoint& f) {
  return [this, id = f["range_id"], start = f["start_ts"], end = f["end_ts"],
          name = f["name"]](const Sample& sample) {
    const Bytes raw = sample.raw;
    const Range range = {sample.pid, sample.tid, start.number(raw), end.number(raw),
                         name.text(raw)};
    toggle_range(sample.pid, id.number(raw), range.start, false);
    if (plausible(range.start, range.end, "ranges")) sink_.range(range);
  };
}

Decoder Streams::mark(const Tracepoint& f) {
  return [this, name = f["name"], time = f["ts"]](const Sample& sample) {
    const uint64_t at = time.number(sample.raw);
    sink_.mark({sample.pid, sample.tid, at, at, name.text(sample.raw)});
  };
}

void Streams::finish() {
  const auto open =
      std::ranges::count_if(half_ranges_, [](const auto& half) { return half.second; });
  recording_.lose("ranges", "begun, but no end was recorded", static_cast<uint64_t>(open));
}

}  // namespace weave::timeline
