// Converts a record's struct to the packed form, which user_events and the ring use.
// base/schema.h describes that form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/schema.h"

namespace weave::emit {

// The packed form has a fixed part, followed by the strings. In the fixed part, a string's place is
// taken by a __rel_loc: its high 16 bits are the string's size with the NUL, and its low 16 bits
// are the distance from the end of the __rel_loc to the string.
//
// The fields are known at compile time, so unrolling the loops turns them into plain moves.
template <class Record>
size_t pack_as(const void* record, uint64_t emit_ts, char* out) {
  constexpr auto& kFields = FieldsOf<Record>::kAll;
  size_t packed_end = sizeof emit_ts;
#pragma GCC unroll 32
  for (const SchemaField& field : kFields) packed_end += packed_size(field);

  memcpy(out, &emit_ts, sizeof emit_ts);
  size_t field_start = sizeof emit_ts;
#pragma GCC unroll 32
  for (const SchemaField& field : kFields) {
    const char* value = static_cast<const char*>(record) + field.offset;
    const size_t field_end = field_start + packed_size(field);
    if (field.kind == SchemaField::kText) {
      const size_t length = strnlen(value, field.size - 1);
      const auto rel_loc = static_cast<uint32_t>((length + 1) << 16 | (packed_end - field_end));
      memcpy(out + field_start, &rel_loc, sizeof rel_loc);
      memcpy(out + packed_end, value, length);
      out[packed_end + length] = '\0';
      packed_end += length + 1;
    } else {
      memcpy(out + field_start, value, field.size);
    }
    field_start = field_end;
  }
  return packed_end;
}

// Writes at most kLargestPacked bytes to `out`, and returns how many it wrote.
size_t pack(weave_stream stream, const void* record, uint64_t emit_ts, char* out);

}  // namespace weave::emit
