// Emits into a ring in shared memory, which the recorder empties. A record costs no system call.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/old_glibc.h"
#include "emit/pack.h"
#include "emit/recorder_socket.h"
#include "emit/time_namespace.h"
#include "emit/transport.h"

namespace weave::emit {
namespace {

// The next entries' memory was last written by the recorder, on another CPU, so it is fetched
// early.
constexpr size_t kPrefetchBytes = 256;

std::atomic<uint32_t> listened_streams{0};

// A forked child needs a ring of its own. This pointer is kept on a page that the kernel zeroes in
// the child, which also covers a fork that bypasses the handlers of pthread_atfork().
std::atomic<Ring*>* own_ring = nullptr;

// gettid() is a system call, so each thread caches its id. After a fork the id is stale, which
// shows in that the ring has changed.
struct CachedTid {
  const Ring* ring;
  uint32_t tid;
};
thread_local CachedTid cached_tid{};

int open_ring() {
  if (!has_recorder()) return ENOTCONN;
  if (own_ring == nullptr) {
    void* page = mmap(nullptr, sizeof(*own_ring), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED || madvise(page, sizeof(*own_ring), MADV_WIPEONFORK) != 0) return errno;
    own_ring = static_cast<std::atomic<Ring*>*>(page);
  }
  const char* wanted = secure_getenv(kStreamsVariable);
  listened_streams =
      wanted != nullptr ? static_cast<uint32_t>(strtoul(wanted, nullptr, 10)) : kAllStreams;
  gate.mapped = reinterpret_cast<const volatile uint32_t*>(&listened_streams);
  return 0;
}

// The memfd is sealed against shrinking, so that the recorder can read it without fear of SIGBUS.
Ring* map_ring(int memfd) {
  if (ftruncate(memfd, sizeof(Ring)) != 0 || fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK) != 0)
    return nullptr;
  void* memory = mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
  return memory != MAP_FAILED ? static_cast<Ring*>(memory) : nullptr;
}

// Nobody will read our ring. That is as it should be if the recorder has finished. Otherwise the
// recorder cannot even count what it misses, so we tell the user ourselves.
void stop_emitting(int error) {
  listened_streams = 0;
  if (error == ENOTCONN) return;
  dprintf(STDERR_FILENO, "perf-weave: process %d is not recorded: cannot reach the recorder: %s\n",
          getpid(), strerror(error));
}

// Makes this process's ring and passes it to the recorder. If several threads do so at once, all of
// them get the ring of the first. Returns null on failure.
Ring* make_ring() {
  const int memfd = memfd_create("weave-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (memfd < 0) return nullptr;
  Ring* ring = map_ring(memfd);
  if (ring != nullptr) {
    ring->own_pid = static_cast<uint32_t>(getpid());
    ring->launches.clock_offset = time_offset;
    Ring* existing = nullptr;
    if (!own_ring->compare_exchange_strong(existing, ring)) {
      munmap(ring, sizeof(Ring));
      ring = existing;
    } else if (const int error = send_ring_to_recorder(memfd)) {
      stop_emitting(error);
    }
  }
  close(memfd);
  return ring;
}

// Appends an entry by the protocol that is described at Ring. It never waits: if the ring is full,
// the record is counted as dropped.
void append(Ring& ring, weave_stream stream, const char* packed, size_t packed_bytes) {
  const auto entry_bytes = static_cast<uint32_t>((Ring::kHeader + packed_bytes + 7) / 8 * 8);
  uint64_t head = ring.head.load(std::memory_order_relaxed);
  uint32_t padding = 0;
  do {
    const auto bytes_to_end = static_cast<uint32_t>(Ring::kBytes - head % Ring::kBytes);
    padding = bytes_to_end < entry_bytes ? bytes_to_end : 0;
    if (head + padding + entry_bytes > ring.tail.load(std::memory_order_acquire) + Ring::kBytes) {
      ++ring.dropped[stream];
      return;
    }
  } while (!ring.head.compare_exchange_weak(head, head + padding + entry_bytes));

  if (padding != 0) ring.word(head) = padding | Ring::kPadding << Ring::kStreamShift | Ring::kDone;
  head += padding;
  // The recorder allocates the pages ahead of us. If the first access to one is a read, the kernel
  // maps its neighbours too, where a write would take a fault for each.
  static_cast<void>(*static_cast<const volatile char*>(ring.at(head + entry_bytes - 1)));
  __builtin_prefetch(ring.at(head + kPrefetchBytes), /*rw=*/1);
  __builtin_prefetch(ring.at(head + kPrefetchBytes + 64), /*rw=*/1);
  const uint32_t word = entry_bytes | stream << Ring::kStreamShift;
  ring.word(head).store(word, std::memory_order_relaxed);
  // The process may be killed at any instruction, so the word must be stored before the contents.
  std::atomic_signal_fence(std::memory_order_release);
  const Ring::Origin origin = {.tid = cached_tid.tid, .cpu = static_cast<uint32_t>(sched_getcpu())};
  memcpy(ring.at(head) + sizeof word, &origin, sizeof origin);
  memcpy(ring.at(head) + Ring::kHeader, packed, packed_bytes);
  ring.word(head).store(word | Ring::kDone, std::memory_order_release);
}

Ring* find_or_make_ring() {
  Ring* ring = own_ring->load(std::memory_order_acquire);
  return ring != nullptr ? ring : make_ring();
}

std::atomic<int64_t>* new_work_counter() {
  Ring* ring = listened_streams != 0 ? find_or_make_ring() : nullptr;
  if (ring == nullptr) return nullptr;
  const uint32_t index = ring->work_counters_taken++;
  return index < std::size(ring->unfinished_work) ? &ring->unfinished_work[index] : nullptr;
}

LaunchTable* launch_table() {
  Ring* ring = listened_streams != 0 ? find_or_make_ring() : nullptr;
  if (ring == nullptr) return nullptr;
  ring->launches.is_used = 1;
  return &ring->launches;
}

int emit_by_ring(weave_stream stream, const void* records, uint32_t count) {
  Ring* ring = find_or_make_ring();
  if (ring == nullptr) return ENOMEM;
  if (cached_tid.ring != ring) cached_tid = {.ring = ring, .tid = static_cast<uint32_t>(gettid())};
  return send_in_host_time(stream, records, count, [&](const void* record, uint64_t emit_ts) {
    char packed[kLargestPacked];
    append(*ring, stream, packed, pack(stream, record, emit_ts, packed));
    return 0;
  });
}

}  // namespace

const Transport kRingTransport = {
    .name = kRingTransportName,
    .open = open_ring,
    .listening = [] { return listened_streams.load(std::memory_order_relaxed); },
    .emit = emit_by_ring,
    .new_work_counter = new_work_counter,
    .launch_table = launch_table,
};

}  // namespace weave::emit
