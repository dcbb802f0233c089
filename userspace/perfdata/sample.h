// Parses the body of a PERF_RECORD_SAMPLE, and the ids that the kernel appends to other records.
#pragma once

#include <cstdint>
#include <optional>

#include "perfdata/metadata.h"

namespace weave::perfdata {

// Fields that are not in the event's attr.sample_type are 0 or empty.
struct Sample {
  uint64_t ip = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t time = 0;
  uint64_t addr = 0;
  uint64_t id = 0;
  uint32_t cpu = 0;
  uint64_t period = 0;  // If the sample has none, this is the attr's.
  Bytes read;           // See for_each_read_value().
  Bytes callchain;      // The addresses are u64s, innermost first.
  Bytes raw;
  Bytes registers;      // These are the user registers, and only if the program is 64-bit.
  Bytes stack;          // This is the copy of the user stack.
  Bytes user_state;     // The part of the body that holds those two, with their sizes.
  uint64_t weight = 0;  // For a WEIGHT_STRUCT this is the first member, the latency.
  uint64_t data_src = 0;
  uint64_t phys_addr = 0;
  uint64_t data_page_size = 0;
  uint64_t code_page_size = 0;
};

// Returns false if the body is too short for the event's fields.
bool parse_sample(Bytes body, const perf_event_attr& attr, Sample& sample);

// Where the physical address and the weight lie in an event's samples. If no field varies in
// length, these two can be loaded directly, with no parsing.
struct FixedLayout {
  // Returns nothing unless the event has physical addresses at a fixed place.
  static std::optional<FixedLayout> of(const perf_event_attr& attr);

  // The body must have at least `size` bytes.
  uint64_t phys_addr(Bytes body) const { return load<uint64_t>(body.data() + phys_addr_offset); }
  uint64_t weight(Bytes body) const {
    return load<uint64_t>(body.data() + weight_offset) & weight_mask;
  }

  size_t size;
  size_t phys_addr_offset;
  size_t weight_offset;
  uint64_t weight_mask;
};

// This is PERF_FORMAT_LOST, which the headers of Linux before 6.0 lack.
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

// The kernel appends these to each record that is not a sample, if the attr has sample_id_all.
struct SampleId {
  const Event* event = nullptr;
  uint64_t time = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t cpu = 0;
};
SampleId parse_sample_id(const Record& record, const Metadata& meta);

}  // namespace weave::perfdata
