// What libweave offers the adapters: the schema's records, on whichever transport has a listener.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ctime>

#include "uapi/weave_schema.h"

extern "C" {

// A bit for each weave_stream that someone listens to. Reads memory only.
uint32_t weave_listening();

// Changes when a listener arrives, who has missed the names sent so far.
uint32_t weave_arrivals();

// Sends `count` records of the stream's type. Returns 0 or an errno, and keeps errno itself.
int weave_emit(weave_stream stream, const void* records, uint32_t count);

// 0 if a transport is ready, else the errno that kept the module's device from opening.
int weave_transport_error();

// `flush` is called before weave_start() and weave_stop() take effect, to send what is waiting.
void weave_on_flush(void (*flush)());
}

namespace weave {

constexpr uint32_t stream_bit(weave_stream stream) { return 1U << stream; }

inline bool listening(weave_stream stream) { return (weave_listening() & stream_bit(stream)) != 0; }

inline uint64_t clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(now.tv_nsec);
}

// The clock of every payload.
inline uint64_t now_ns() { return clock_ns(CLOCK_BOOTTIME); }

// Stock perf prints a record's strings on root's terminal.
constexpr char harmless(char c) {
  return static_cast<unsigned char>(c) < ' ' || c == 0x7f ? '?' : c;
}

// Fills a record's string with as many whole UTF-8 characters as fit.
template <size_t Size>
void set_text(char (&field)[Size], const char* text) {
  size_t length = 0;
  if (text != nullptr) {
    length = strnlen(text, Size - 1);
    while (length > 0 && (static_cast<unsigned char>(text[length]) & 0xc0) == 0x80) --length;
    for (size_t i = 0; i < length; ++i) field[i] = harmless(text[i]);
  }
  field[length] = '\0';
}

}  // namespace weave
