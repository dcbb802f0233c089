// A way for records to reach a recording. libweave has no C++ runtime, hence a plain table.
#pragma once

#include "emit/adapter_api.h"

namespace weave::emit {

struct Transport {
  // Called once, at load. Returns 0 or an errno; the others must be callable either way.
  int (*open)();
  uint32_t (*listening)();
  uint32_t (*arrivals)();
  int (*emit)(weave_stream stream, const void* records, uint32_t count);
};

extern const Transport kModuleTransport;

}  // namespace weave::emit
