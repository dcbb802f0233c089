// The private functions that libweave exports to the adapters. They send the schema's records on
// whichever transport has a listener.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/clock.h"
#include "uapi/weave_schema.h"

namespace weave::emit {
struct LaunchTable;
}

extern "C" {

// Returns a bit for each weave_stream that has a listener. It makes no system call.
uint32_t weave_listening();

// Returns a number that changes whenever a listener arrives. The new listener has missed the names
// that were sent so far, so the caller should send them again.
uint32_t weave_arrivals();

// Sends `count` records of the stream's type. Returns 0 or an errno, and does not change errno.
int weave_emit(weave_stream stream, const void* records, uint32_t count);

// Returns whether weave_emit() makes no system call, so that nothing is gained by batching.
bool weave_emit_is_cheap();

// Returns a counter for the work that this process has launched and has not yet sent a record of.
// The recorder can read it after the process has ended in any way, and counts what is left as lost.
// Returns null if the transport has no such counters.
std::atomic<int64_t>* weave_new_work_counter();

// Returns the table in which this process lists that work, or null if the transport has none.
weave::emit::LaunchTable* weave_launch_table();

// Returns 0 if a transport is ready. Otherwise it returns the errno from opening the module's
// device, or from opening the transport that the recorder named.
int weave_transport_error();

// Registers a function that is called before weave_start() or weave_stop() takes effect. It should
// send the records that the adapter has buffered, as they belong before the pause or the resume.
void weave_on_flush(void (*flush)());
}

namespace weave {

constexpr uint32_t stream_bit(weave_stream stream) { return 1U << stream; }

inline bool listening(weave_stream stream) { return (weave_listening() & stream_bit(stream)) != 0; }

// Stock perf prints a record's strings as they are, often on root's terminal, so they must not hold
// control characters.
constexpr char mask_control_character(char c) {
  return static_cast<unsigned char>(c) < ' ' || c == 0x7f ? '?' : c;
}

constexpr bool is_utf8_continuation(char c) {
  return (static_cast<unsigned char>(c) & 0xc0) == 0x80;
}

// Fills a record's string with as many whole UTF-8 characters as fit. `text` may be null.
template <size_t Size>
void set_text(char (&field)[Size], const char* text) {
  size_t length = 0;
  if (text != nullptr) {
    length = strnlen(text, Size - 1);
    while (length > 0 && is_utf8_continuation(text[length])) --length;
    for (size_t i = 0; i < length; ++i) field[i] = mask_control_character(text[i]);
  }
  field[length] = '\0';
}

}  // namespace weave
