#include "perfdata/sample.h"

#include <algorithm>
#include <bit>

namespace weave::perfdata {
namespace {

constexpr size_t kWord = sizeof(uint64_t);
constexpr uint64_t kBranchCounters = 1 << 19;  // The headers of Linux before 6.8 lack it.

size_t bits_in(uint64_t mask) { return static_cast<size_t>(std::popcount(mask)); }

Bytes take_read_values(Cursor& in, uint64_t format) {
  const Bytes start = in.rest();
  const uint64_t count = (format & PERF_FORMAT_GROUP) != 0 ? in.u64() : 1;
  in.take(bits_in(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)),
          kWord);
  in.take(count, kWord * (1 + bits_in(format & (PERF_FORMAT_ID | kFormatLost))));
  return start.first(start.size() - in.rest().size());
}

void skip_branches(Cursor& in, uint64_t branch_type) {
  const uint64_t count = in.u64();
  if ((branch_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0) in.u64();
  in.take(count, sizeof(perf_branch_entry));
  if ((branch_type & kBranchCounters) != 0) in.take(count, kWord);
}

Bytes take_registers(Cursor& in, uint64_t mask) {
  const uint64_t abi = in.u64();
  const Bytes values = abi == PERF_SAMPLE_REGS_ABI_NONE ? Bytes() : in.take(bits_in(mask), kWord);
  return abi == PERF_SAMPLE_REGS_ABI_64 ? values : Bytes();
}

// The kernel reserves the size that was asked for, and then says how much of it was filled.
Bytes take_stack(Cursor& in) {
  const Bytes room = in.take(in.u64());
  return room.empty() ? room : room.first(std::min<uint64_t>(room.size(), in.u64()));
}

// Nearly all samples of a large recording are tracepoints with exactly these fields.
constexpr uint64_t kPlainTracepoint = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                      PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                                      PERF_SAMPLE_RAW;

// It is inlined so that a constant `sample_type` leaves no test of its bits.
[[gnu::always_inline]] inline bool parse_fields(Bytes body, const perf_event_attr& attr,
                                                uint64_t sample_type, Sample& sample) {
  Cursor in(body);
  const auto has = [&](uint64_t field) { return (sample_type & field) != 0; };
  const auto word = [&](uint64_t field) { return has(field) ? in.u64() : 0; };

  sample.id = word(PERF_SAMPLE_IDENTIFIER);
  sample.ip = word(PERF_SAMPLE_IP);
  const uint64_t task = word(PERF_SAMPLE_TID);
  sample.pid = static_cast<uint32_t>(task);
  sample.tid = static_cast<uint32_t>(task >> 32);
  sample.time = word(PERF_SAMPLE_TIME);
  sample.addr = word(PERF_SAMPLE_ADDR);
  if (has(PERF_SAMPLE_ID)) sample.id = in.u64();
  word(PERF_SAMPLE_STREAM_ID);
  sample.cpu = static_cast<uint32_t>(word(PERF_SAMPLE_CPU));
  sample.period = has(PERF_SAMPLE_PERIOD) ? in.u64() : attr.freq ? 1 : attr.sample_period;
  sample.read = has(PERF_SAMPLE_READ) ? take_read_values(in, attr.read_format) : Bytes();
  sample.callchain = in.take(word(PERF_SAMPLE_CALLCHAIN), kWord);
  sample.raw = has(PERF_SAMPLE_RAW) ? in.take(in.u32()) : Bytes();
  if (has(PERF_SAMPLE_BRANCH_STACK)) skip_branches(in, attr.branch_sample_type);
  const Bytes from_user_state = in.rest();
  sample.registers =
      has(PERF_SAMPLE_REGS_USER) ? take_registers(in, attr.sample_regs_user) : Bytes();
  sample.stack = has(PERF_SAMPLE_STACK_USER) ? take_stack(in) : Bytes();
  sample.user_state = from_user_state.first(from_user_state.size() - in.rest().size());
  sample.weight = word(PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT);
  if (has(PERF_SAMPLE_WEIGHT_STRUCT)) sample.weight = static_cast<uint32_t>(sample.weight);
  sample.data_src = word(PERF_SAMPLE_DATA_SRC);
  word(PERF_SAMPLE_TRANSACTION);
  if (has(PERF_SAMPLE_REGS_INTR)) take_registers(in, attr.sample_regs_intr);
  sample.phys_addr = word(PERF_SAMPLE_PHYS_ADDR);
  word(PERF_SAMPLE_CGROUP);
  sample.data_page_size = word(PERF_SAMPLE_DATA_PAGE_SIZE);
  sample.code_page_size = word(PERF_SAMPLE_CODE_PAGE_SIZE);
  return in.ok();
}

}  // namespace

[[gnu::flatten]] bool parse_sample(Bytes body, const perf_event_attr& attr, Sample& sample) {
  // With the size known to be enough, the compiler also drops the checks on the fixed fields.
  constexpr size_t kFixedBytes = 6 * kWord + sizeof(uint32_t);
  if (attr.sample_type == kPlainTracepoint && body.size() >= kFixedBytes)
    return parse_fields(body, attr, kPlainTracepoint, sample);
  return parse_fields(body, attr, attr.sample_type, sample);
}

std::optional<FixedLayout> FixedLayout::of(const perf_event_attr& attr) {
  constexpr uint64_t kVarying = PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                                PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
                                PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR;
  const uint64_t type = attr.sample_type;
  if ((type & PERF_SAMPLE_PHYS_ADDR) == 0 || (type & kVarying) != 0) return std::nullopt;

  const auto bytes_of = [&](uint64_t fields) { return kWord * bits_in(type & fields); };
  FixedLayout layout{};
  layout.weight_offset = bytes_of(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                  PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                  PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD);
  if ((type & PERF_SAMPLE_WEIGHT) != 0) layout.weight_mask = UINT64_MAX;
  if ((type & PERF_SAMPLE_WEIGHT_STRUCT) != 0) layout.weight_mask = UINT32_MAX;
  layout.phys_addr_offset = layout.weight_offset + (layout.weight_mask != 0 ? kWord : 0) +
                            bytes_of(PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION);
  layout.size =
      layout.phys_addr_offset + bytes_of(PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
                                         PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE);
  return layout;
}

SampleId parse_sample_id(const Record& record, const Metadata& meta) {
  if (meta.events().empty() || !meta.events().front().attr.sample_id_all) return {};

  // The ids end the record, so they are found from its end. This returns the word that is followed
  // by the fields whose bits are set in `after`.
  const auto word_before = [&](uint64_t after) {
    const size_t back = kWord * (bits_in(after) + 1);
    return back > record.body.size() ? 0 : load<uint64_t>(record.body.last(back).data());
  };
  constexpr uint64_t kAfterId = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

  SampleId result{.event = &meta.events().front()};
  uint64_t type = result.event->attr.sample_type;
  if ((type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) != 0) {
    const bool last = (type & PERF_SAMPLE_IDENTIFIER) != 0;
    result.event = meta.event_of_id(word_before(last ? 0 : type & kAfterId));
    if (result.event != nullptr) type = result.event->attr.sample_type;
  }
  if ((type & PERF_SAMPLE_TIME) != 0) result.time = word_before(type & (PERF_SAMPLE_ID | kAfterId));
  if ((type & PERF_SAMPLE_CPU) != 0)
    result.cpu = static_cast<uint32_t>(word_before(type & PERF_SAMPLE_IDENTIFIER));
  if ((type & PERF_SAMPLE_TID) != 0) {
    const uint64_t task = word_before(type & (PERF_SAMPLE_TIME | PERF_SAMPLE_ID | kAfterId));
    result.pid = static_cast<uint32_t>(task);
    result.tid = static_cast<uint32_t>(task >> 32);
  }
  return result;
}

}  // namespace weave::perfdata
