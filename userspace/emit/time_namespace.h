// A recording's times are on the host's CLOCK_BOOTTIME. A process in a time namespace reads that
// clock with an offset, which has to be taken out of its records.
#pragma once

#include <cstdint>

#include "base/clock.h"
#include "base/schema.h"

namespace weave::emit {

// How far this process's clock is ahead of the host's, in ns. read_time_offset() sets it once, when
// the library is loaded.
extern uint64_t time_offset;
void read_time_offset();

// Copies the record, and subtracts the offset from each time in the copy.
void shift_to_host_time(weave_stream stream, const void* record, void* copy);

// Calls send(record, emit_ts) for each record, with all times on the host's clock. It stops at the
// first errno that `send` returns. The module corrects the times itself, so only the other
// transports need this.
template <class Send>
int send_in_host_time(weave_stream stream, const void* records, uint32_t count, Send send) {
  alignas(uint64_t) char shifted[kLargestRecord];
  const auto* record = static_cast<const char*>(records);
  for (; count > 0; --count, record += kSchema[stream].record_size) {
    if (time_offset != 0) shift_to_host_time(stream, record, shifted);
    if (const int error = send(time_offset != 0 ? shifted : record, now_ns() - time_offset))
      return error;
  }
  return 0;
}

}  // namespace weave::emit
