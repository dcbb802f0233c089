// The private interface between libweave and `perf weave record`: the functions that the recorder
// calls, the requests that a program sends to it, and the ring in shared memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/schema.h"
#include "emit/adapter_api.h"
#include "emit/launch_table.h"

extern "C" {

// Makes this process emit on the named transport alone. Returns 0, or the errno from opening it.
int weave_use_transport(const char* name);
// Returns that transport's descriptor, or -1 if it has none.
int weave_transport_descriptor();

// Where the recorder puts its uprobes. Each stream has a site, at which the registers of a call's
// first two arguments hold the record's address and emit_ts. All sites share one semaphore.
struct weave_probes {
  const void* site[WEAVE_NR_STREAMS];
  const volatile uint16_t* semaphore;
};
const weave_probes* weave_probe_sites();
}

namespace weave::emit {

// This environment variable names the only transport that the program is to use.
inline constexpr const char* kTransportVariable = "WEAVE_TRANSPORT";
inline constexpr const char* kRingTransportName = "shm";

// This one says which streams the recorder wants in the ring, as a decimal mask of stream_bit()s.
inline constexpr const char* kStreamsVariable = "WEAVE_STREAMS";

// This one holds the path of the recorder's socket. Unlike an abstract name, a path works
// from any network namespace. Unlike an inherited descriptor, the program cannot close it.
inline constexpr const char* kSessionVariable = "WEAVE_SESSION";

// What a program can ask of the recorder. Each request is one message on a connection of its own.
// The recorder answers all but kRing, with 0 or an errno.
enum class Request : uint32_t {
  kRing = 1,    // Read this process's records from the Ring in the attached memfd.
  kDescriptor,  // Attach the transport's descriptor to the answer.
  kStart,       // Resume the recording.
  kStop,        // Pause the recording.
  kDump,        // Have the flight recorder write its window.
};

// The shared memory in which one process leaves its records. The recorder maps it
// too, so the records survive if the process is killed.
//
// Any number of threads write, and only the recorder reads. A writer claims space by advancing
// `head`, stores the entry's first word, fills the entry, and then stores the word again with kDone
// set. If the writer dies halfway, the word tells the recorder how many bytes to skip. The recorder
// zeroes what it has read before it advances `tail`, so an old kDone is never taken for a new one.
struct Ring {
  static constexpr size_t kBytes = size_t{16} << 20;

  // An entry is a 32-bit word, an Origin and the packed record, padded to a multiple of 8 bytes.
  // The word holds the entry's size, its stream and kDone.
  struct Origin {
    uint32_t tid;
    uint32_t cpu;
  };
  static constexpr size_t kHeader = sizeof(uint32_t) + sizeof(Origin);
  static constexpr uint32_t kSizeMask = 0xffff;
  static constexpr uint32_t kStreamShift = 16;
  // An entry never wraps around. An entry with this stream fills the unused end of the ring.
  static constexpr uint32_t kPadding = 0xff;
  static constexpr uint32_t kDone = 1U << 24;

  // `head` and `tail` count bytes from the first entry ever written, and only grow.
  alignas(64) std::atomic<uint64_t> head;
  alignas(64) std::atomic<uint64_t> tail;
  alignas(64) std::atomic<uint64_t> dropped[WEAVE_NR_STREAMS];  // Records that found the ring full.
  // The pid as the process itself sees it. Its tids are of the same pid namespace.
  uint32_t own_pid;
  std::atomic<uint32_t> work_counters_taken;
  alignas(64) std::atomic<int64_t> unfinished_work[4];  // See weave_new_work_counter().
  LaunchTable launches;
  alignas(4096) char data[kBytes];

  char* at(uint64_t position) { return data + position % kBytes; }
  std::atomic_ref<uint32_t> word(uint64_t position) {
    return std::atomic_ref(*reinterpret_cast<uint32_t*>(at(position)));
  }
};

}  // namespace weave::emit
