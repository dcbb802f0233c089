// A way for records to reach a recording. libweave has no C++ runtime, hence a plain table.
#pragma once

#include "emit/schema.h"
#include "emit/weave.h"

namespace weave::emit {

struct Transport {
  const char* name;
  // Returns 0 or an errno; the others must be callable either way. May be called again.
  int (*open)();
  uint32_t (*listening)();
  uint32_t (*arrivals)() = [] { return 0U; };
  int (*emit)(weave_stream stream, const void* records, uint32_t count);
  // What the recorder lends to programs that may not open it themselves.
  int (*descriptor)() = [] { return -1; };
};

extern const Transport kModuleTransport;
extern const Transport kUserEventsTransport;
extern const Transport kUprobeTransport;
extern const Transport kSideTransport;

// Each transport shows here that someone listens, so that weave.h needs no call to find out.
extern weave_gate gate;

}  // namespace weave::emit
