// A transport is a way for records to get from a program into a recording. Each is in a file of its
// own, and dispatch.cpp lists them.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/schema.h"
#include "emit/launch_table.h"
#include "emit/weave.h"

namespace weave::emit {

// This is a table of functions and not a base class, because libweave has no C++ runtime.
struct Transport {
  // The name that `record --transport` takes.
  const char* name;
  // Returns 0 or an errno, and may be called more than once. The other functions must be safe to
  // call even if it has failed.
  int (*open)();
  // Returns a bit for each stream that has a listener. It runs on every traced call, so it must not
  // make a system call.
  uint32_t (*listening)();
  // Returns a number that changes whenever a listener arrives, if the transport can tell.
  uint32_t (*arrivals)() = [] { return 0U; };
  // Sends the records, and returns 0 or an errno.
  int (*emit)(weave_stream stream, const void* records, uint32_t count);
  // Returns the descriptor that the recorder lends to a program that may not open the transport.
  int (*descriptor)() = [] { return -1; };
  // See weave_new_work_counter().
  std::atomic<int64_t>* (*new_work_counter)() = []() -> std::atomic<int64_t>* { return nullptr; };
  // See weave_launch_table().
  LaunchTable* (*launch_table)() = []() -> LaunchTable* { return nullptr; };
};

extern const Transport kModuleTransport;
extern const Transport kUserEventsTransport;
extern const Transport kUprobeTransport;
extern const Transport kRingTransport;

// While a transport has a listener, its field of the gate is nonzero. The inline functions of
// weave.h read the gate, so a range that nobody records costs no call into the library.
//
//   mapped   points to the mask of streams of the module, or of the ring
//   enabled  holds the bits that the kernel sets for user_events
//   probes   is the semaphore that the kernel raises for each uprobe
extern weave_gate gate;

}  // namespace weave::emit
