// Decodes the trace of Arm's Statistical Profiling Extension (SPE). The trace is a series of
// packets, and each sampled operation is a few packets of which the last is an end or a timestamp.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/file.h"

namespace weave::memory {

// A sampled load or store.
struct SpeAccess {
  uint64_t ip = 0;
  bool in_kernel = false;
  bool is_store = false;
  uint64_t physical_address = 0;  // This is 0 if the hardware gave none.
  uint64_t latency = 0;           // In cycles, from dispatch to completion.
  std::optional<uint32_t> tid;    // The hardware knows it only with CONFIG_PID_IN_CONTEXTIDR.
  std::optional<uint64_t> ticks;  // Of the system's counter.
};

// Calls visit() for each load and store, and passes over other operations. Returns the number of
// operations that were malformed or cut off.
uint64_t decode_spe(Bytes trace, const std::function<void(const SpeAccess&)>& visit);

}  // namespace weave::memory
