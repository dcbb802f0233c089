// Prepares records for the transports on which no module does it.
#pragma once

#include "emit/schema.h"

namespace weave::emit {

// How far this process's time namespace is ahead of the host. Read once, at load.
extern uint64_t time_offset;
void read_time_offset();
void shift_to_host_time(weave_stream stream, const void* record, void* copy);

// Calls send(record, emit_ts) for each, with times on the host's clock, until one gives an errno.
template <class Send>
int for_each_record(weave_stream stream, const void* records, uint32_t count, Send send) {
  alignas(uint64_t) char shifted[kLargestRecord];
  const auto* record = static_cast<const char*>(records);
  for (; count > 0; --count, record += kSchema[stream].record_size) {
    if (time_offset != 0) shift_to_host_time(stream, record, shifted);
    if (const int error = send(time_offset != 0 ? shifted : record, now_ns() - time_offset))
      return error;
  }
  return 0;
}

// Writes the packed form, of at most kLargestPacked bytes, and returns its size.
size_t pack(weave_stream stream, const void* record, uint64_t emit_ts, char* out);

}  // namespace weave::emit
