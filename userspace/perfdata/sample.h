#pragma once

#include "perfdata/metadata.h"

namespace weave::perfdata {

// A SAMPLE's fields. Those that its event did not record are 0 or empty: see attr.sample_type.
struct Sample {
  uint64_t ip = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t time = 0;
  uint64_t addr = 0;
  uint64_t id = 0;
  uint32_t cpu = 0;
  uint64_t period = 0;  // The attr's, if the sample has none.
  Bytes read;           // See for_each_read_value().
  Bytes callchain;      // u64s.
  Bytes raw;
  Bytes registers;  // The user's, of a 64-bit program.
  Bytes stack;
  uint64_t weight = 0;  // Of a WEIGHT_STRUCT, the first part: the latency.
  uint64_t data_src = 0;
  uint64_t phys_addr = 0;
  uint64_t data_page_size = 0;
  uint64_t code_page_size = 0;
};

// False if the body is too short for the event's fields.
bool parse_sample(Bytes body, const perf_event_attr& attr, Sample& sample);

// Where no field before them varies in length, the address and the weight need no parsing.
struct FixedLayout {
  // Nothing unless the event has physical addresses at a fixed place.
  static std::optional<FixedLayout> of(const perf_event_attr& attr);

  // The body must have at least `size` bytes.
  uint64_t phys_addr(Bytes body) const { return load<uint64_t>(body.data() + phys_addr_at); }
  uint64_t weight(Bytes body) const {
    return load<uint64_t>(body.data() + weight_at) & weight_mask;
  }

  size_t size;
  size_t phys_addr_at;
  size_t weight_at;
  uint64_t weight_mask;
};

// Since Linux 6.0; older headers lack it.
inline constexpr uint64_t kFormatLost = 1 << 4;

// Calls visit(id, value) for each counter that a `:S` sample read.
template <class Visit>
void for_each_read_value(const Sample& sample, const perf_event_attr& attr, Visit visit) {
  Cursor in(sample.read);
  const auto field = [&](uint64_t bit) { return (attr.read_format & bit) != 0 ? in.u64() : 0; };
  const bool group = (attr.read_format & PERF_FORMAT_GROUP) != 0;
  const uint64_t first = in.u64();
  field(PERF_FORMAT_TOTAL_TIME_ENABLED);
  field(PERF_FORMAT_TOTAL_TIME_RUNNING);
  for (uint64_t left = group ? first : 1; left > 0 && in.ok(); --left) {
    const uint64_t value = group ? in.u64() : first;
    const uint64_t id = field(PERF_FORMAT_ID);
    field(kFormatLost);
    visit(id, value);
  }
}

// What the kernel appends to records other than samples.
struct SampleId {
  const Event* event = nullptr;
  uint64_t time = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t cpu = 0;
};
SampleId parse_sample_id(const Record& record, const Metadata& meta);

}  // namespace weave::perfdata
