// What libweave and `perf weave record` agree on.
#pragma once

#include <atomic>

#include "emit/schema.h"

extern "C" {

// From now on, emits on this transport alone. Returns 0, or the errno that keeps it from opening.
int weave_use_transport(const char* name);
// That transport's descriptor, or -1.
int weave_transport_descriptor();

// A uprobe on a site sees a stream's record and emit_ts, as a call's arguments. All share one
// semaphore.
struct weave_probes {
  const void* site[WEAVE_NR_STREAMS];
  const volatile uint16_t* semaphore;
};
const weave_probes* weave_probe_sites();
}

namespace weave::emit {

inline constexpr const char* kTransportVariable = "WEAVE_TRANSPORT";

// The path of the recorder's datagram socket. A path works from any network or pid namespace, and
// after a program has closed its descriptors.
inline constexpr const char* kSessionVariable = "WEAVE_SESSION";

// A datagram holds one of these and one descriptor: a ring, or else a socket for the answer. The
// answer is an int32 errno and, to kDescriptor, the transport's descriptor.
enum class Request : uint32_t { kRing = 1, kDescriptor, kStart, kStop };

// Where one process leaves its records for the side file. The recorder maps it too, so they
// outlive a killed process.
//
// A writer claims space by moving `head`, stores its entry's word, fills the entry, and stores the
// word again with kDone. The recorder zeroes what it has read before it moves `tail`.
struct Ring {
  static constexpr size_t kBytes = size_t{16} << 20;

  // An entry is this word, a u32 thread id, and the packed record, padded to 8 bytes.
  static constexpr size_t kHeader = 8;
  static constexpr uint32_t kSizeMask = 0xffff;
  static constexpr uint32_t kStreamShift = 16;
  static constexpr uint32_t kPadding = 0xff;  // As a stream: skip to the ring's start.
  static constexpr uint32_t kDone = 1U << 24;

  alignas(64) std::atomic<uint64_t> head;
  alignas(64) std::atomic<uint64_t> tail;
  alignas(64) std::atomic<uint64_t> dropped[WEAVE_NR_STREAMS];
  alignas(4096) char data[kBytes];

  char* at(uint64_t position) { return data + position % kBytes; }
  std::atomic_ref<uint32_t> word(uint64_t position) {
    return std::atomic_ref(*reinterpret_cast<uint32_t*>(at(position)));
  }
};

}  // namespace weave::emit
