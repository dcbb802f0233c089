#include "flight/parser.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/schema.h"
#include "perfdata/encoding.h"
#include "perfdata/sample.h"

namespace weave::flight {
namespace {

using perfdata::as_bytes;
using perfdata::Field;

// Other types of record are numbered from here, above any event's index.
constexpr uint32_t kFirstOtherEvent = 1U << 31;

struct RoleOfRecord {
  std::string_view record;
  Role role;
};
constexpr RoleOfRecord kRoles[] = {
    {"dispatch", Role::kWork}, {"copy", Role::kWork},           {"api", Role::kCall},
    {"dropped", Role::kLoss},  {"range", Role::kRangeBegin},    {"range_end", Role::kRangeEnd},
    {"mark", Role::kMark},     {"counter", Role::kLevel},       {"source", Role::kReading},
    {"stack", Role::kStack},   {"frame", Role::kFrame},         {"name", Role::kKernelName},
    {"device", Role::kDevice}, {"graph_node", Role::kGraphNode}};

#define RECORD_OF_EVENT(id, system, event, record) {#event, #record},
constexpr std::pair<std::string_view, std::string_view> kRecordOfEvent[] = {
    WEAVE_STREAMS(RECORD_OF_EVENT)};

Role role_of(const perfdata::Tracepoint& format) {
  std::string_view name = format.name;
  if (name == "sched_switch" || name == kWaitSchema.event || name == kPollSchema.event)
    return Role::kThreadState;
  if (!format["emit_ts"]) return Role::kEvent;
  if (name.starts_with(kUserEventPrefix)) name.remove_prefix(strlen(kUserEventPrefix));
  for (const auto& [event, record] : kRecordOfEvent) {
    for (const RoleOfRecord& row : kRoles) {
      if (event == name && row.record == record) return row.role;
    }
  }
  return Role::kEvent;
}

Field first_of(const perfdata::Tracepoint& format, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const Field field = format[name]) return field;
  }
  return {};
}

constexpr uint64_t kMix = 0x9e3779b97f4a7c15;
constexpr std::hash<std::string_view> kHash;

// Takes the rest of a map's record, from its size on.
uint32_t hash_of_map(uint32_t type, perfdata::Cursor& in) {
  constexpr size_t kIdentityAndFlagsBytes = 32;
  const uint64_t size_and_offset = kHash(perfdata::as_text(in.take(2 * sizeof(uint64_t))));
  if (type == PERF_RECORD_MMAP2) in.take(kIdentityAndFlagsBytes);
  return static_cast<uint32_t>(size_and_offset * kMix + kHash(perfdata::text_in(in.rest())));
}

Bytes body_of(std::string_view bytes) { return as_bytes(bytes).subspan(sizeof(perf_event_header)); }

template <class T>
void store(std::string& bytes, const std::byte* place, T value) {
  memcpy(bytes.data() + (place - as_bytes(bytes).data()), &value, sizeof value);
}

}  // namespace

Parser::Parser(const perfdata::FileDescription& description) {
  const std::map<uint64_t, perfdata::Tracepoint> formats =
      perfdata::parse_tracepoints(as_bytes(description.features.at(perfdata::kFeatureTracingData)));
  for (const perfdata::EventDescription& event : description.events) {
    meta_.add_event(std::as_bytes(std::span(&event.attr, 1)), std::as_bytes(std::span(event.ids)));
    const auto format = formats.find(event.attr.config);
    const bool has_format = event.attr.type == PERF_TYPE_TRACEPOINT && format != formats.end();
    layouts_.push_back(has_format ? layout_of(format->second) : Layout());
  }
}

Parser::Layout Parser::layout_of(const perfdata::Tracepoint& format) {
  Layout layout;
  layout.role = role_of(format);
  layout.emitted = format["emit_ts"];
  if (!layout.emitted) return layout;
  layout.start = first_of(format, {"start_ts", "ts"});
  layout.end = format["end_ts"];
  layout.id = first_of(
      format, {"correlation_id", "kernel_id", "stack_id", "frame_id", "node_ref", "agent_id"});
  layout.offset = format["offset"];
  layout.agent = format["agent_id"];
  layout.flags = format["flags"];
  layout.name = first_of(format, {"operation_name", "identity", "name"});
  layout.stack_id = format["stack_id"];
  layout.waker_stack_id = format["waker_stack_id"];
  layout.state = format["state"];
  layout.kind = format["kind"];
  layout.source = format["source"];
  layout.instance = format["instance"];
  layout.device = format["device"];
  return layout;
}

ParsedRecord Parser::parse(std::string_view bytes, uint64_t perf_clock_offset) const {
  const auto header = perfdata::load<perf_event_header>(as_bytes(bytes).data());
  ParsedRecord record = {.bytes = bytes};
  if (header.type == PERF_RECORD_SAMPLE) {
    parse_sample(body_of(bytes), perf_clock_offset, record);
  } else {
    parse_other({header.type, header.misc, body_of(bytes)}, perf_clock_offset, record);
  }
  return record;
}

void Parser::parse_sample(Bytes body, uint64_t perf_clock_offset, ParsedRecord& record) const {
  const perfdata::Event* event = meta_.event_of_sample(body);
  perfdata::Sample sample;
  // A report counts the samples that it cannot read, so every dump that could have one does.
  record.end = UINT64_MAX;
  if (event == nullptr || !perfdata::parse_sample(body, event->attr, sample)) return;

  const Layout& layout = layouts_[event->index];
  const Bytes raw = sample.raw;
  record.role = layout.role;
  record.event = static_cast<uint32_t>(event->index);
  record.pid = sample.pid;
  record.tid = sample.tid;
  record.start = record.end = sample.time - perf_clock_offset;
  if (!layout.emitted) return;

  if (const uint64_t start = layout.start.number(raw); start != 0)
    record.start = record.end = start;
  record.end = std::max(record.end, layout.end.number(raw));
  record.id = layout.id.number(raw);
  record.variant = layout.offset.u32(raw);
  record.agent = layout.agent.u32(raw);
  record.name = layout.name.text(raw);
  if (record.role == Role::kCall) {
    record.stack_ids[0] = layout.flags.u32(raw) >> WEAVE_API_STACK_ID_SHIFT;
  } else if (record.role == Role::kThreadState) {
    record.stack_ids[0] = layout.stack_id.u32(raw);
    record.stack_ids[1] = layout.waker_stack_id.u32(raw);
    record.ends_thread = layout.state.u32(raw) == static_cast<uint32_t>(PolledState::kExited);
  } else if (record.role == Role::kReading || record.role == Role::kLevel) {
    parse_series(layout, raw, record);
  }
}

void Parser::parse_series(const Layout& layout, Bytes raw, ParsedRecord& record) {
  const uint32_t device = layout.device.u32(raw);
  if (record.role == Role::kLevel) {
    record.id = kHash(record.name) * kMix + kHash(layout.instance.text(raw));
    if (layout.kind.u32(raw) != WEAVE_KIND_GAUGE) record.role = Role::kEvent;
    return;
  }
  const std::string_view source = layout.source.text(raw);
  record.id = (kHash(record.name) * kMix + kHash(source)) * kMix + device;
  record.pid = (layout.flags.u32(raw) & WEAVE_SAMPLE_PROCESS) != 0 ? device : 0;
  if (source == WEAVE_RECORDER_SOURCE) record.role = Role::kLevel;
}

void Parser::parse_other(const perfdata::Record& other, uint64_t perf_clock_offset,
                         ParsedRecord& record) const {
  record.event = kFirstOtherEvent + other.type;
  if (other.type >= perfdata::kRecordAttr) {
    record.role = other.type == perfdata::kRecordAuxtrace ? Role::kEvent : Role::kSetup;
    record.end = UINT64_MAX;
    return;
  }
  const perfdata::SampleId id = parse_sample_id(other, meta_);
  // The records that perf makes up have no time, and come before all others.
  record.start = record.end = id.time == 0 ? 0 : id.time - perf_clock_offset;
  perfdata::Cursor in(other.body);
  switch (other.type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      record.role = Role::kThreadState;
      record.pid = id.pid;
      record.tid = id.tid;
      break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      record.role = in_kernel(other) ? Role::kSetup : Role::kMap;
      record.pid = in.u32();
      record.tid = in.u32();
      record.id = in.u64();
      record.variant = hash_of_map(other.type, in);
      break;
    case PERF_RECORD_COMM:
      record.role =
          (other.misc & PERF_RECORD_MISC_COMM_EXEC) != 0 ? Role::kExec : Role::kThreadName;
      record.pid = in.u32();
      record.tid = in.u32();
      break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
      record.role = other.type == PERF_RECORD_FORK ? Role::kFork : Role::kExit;
      record.pid = in.u32();
      record.id = in.u32();
      record.tid = in.u32();
      record.ends_thread = record.role == Role::kExit;
      break;
    case PERF_RECORD_LOST:
      record.role = Role::kLoss;
      break;
    default:
      if (id.time == 0)
        record.role = other.type == PERF_RECORD_LOST_SAMPLES ? Role::kTotal : Role::kSetup;
  }
}

// A report relates the two clocks by a sample's two times, so both move by the same amount.
void Parser::move_to(std::string& bytes, uint64_t time) const {
  if (perfdata::load<uint32_t>(as_bytes(bytes).data()) != PERF_RECORD_SAMPLE) return;
  const Bytes body = body_of(bytes);
  const perfdata::Event& event = *meta_.event_of_sample(body);
  const Field& emitted = layouts_[event.index].emitted;
  perfdata::Sample sample;
  perfdata::parse_sample(body, event.attr, sample);
  if (!emitted || sample.time == 0 || emitted.end() > sample.raw.size()) return;

  constexpr uint64_t kBeforeTime = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
  const auto words = static_cast<size_t>(std::popcount(event.attr.sample_type & kBeforeTime));
  store(bytes, &body[words * sizeof time], sample.time + time - emitted.number(sample.raw));
  store(bytes, &sample.raw[emitted.end() - sizeof time], time);
}

void Parser::make_baseline(std::string& bytes) const {
  const Bytes body = body_of(bytes);
  const perfdata::Event& event = *meta_.event_of_sample(body);
  const Field& field = layouts_[event.index].flags;
  perfdata::Sample sample;
  perfdata::parse_sample(body, event.attr, sample);
  if (!field || field.end() > sample.raw.size()) return;
  const uint32_t flags = (field.u32(sample.raw) & ~WEAVE_SAMPLE_RESET) | WEAVE_SAMPLE_BASELINE;
  store(bytes, &sample.raw[field.end() - sizeof flags], flags);
}

}  // namespace weave::flight
