// Emits into a ring in shared memory, from which the recorder fills the side file.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "emit/pack.h"
#include "emit/session.h"
#include "emit/transport.h"

namespace weave::emit {
namespace {

std::atomic<uint32_t> streams{0};

// On a page that a child finds zeroed however it was forked, and so makes a ring of its own.
std::atomic<Ring*>* own_ring = nullptr;

struct Thread {
  const Ring* ring;
  uint32_t id;
};
thread_local Thread thread{};

int open_side() {
  if (!has_session()) return ENOTCONN;
  if (own_ring == nullptr) {
    void* page = mmap(nullptr, sizeof(*own_ring), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED || madvise(page, sizeof(*own_ring), MADV_WIPEONFORK) != 0) return errno;
    own_ring = static_cast<std::atomic<Ring*>*>(page);
  }
  streams = kAllStreams;
  gate.mapped = reinterpret_cast<const volatile uint32_t*>(&streams);
  return 0;
}

// Sealed, so that the recorder can map it without fear of SIGBUS.
Ring* make_ring() {
  const int fd = memfd_create("weave-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (fd < 0) return nullptr;
  void* memory = ftruncate(fd, sizeof(Ring)) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0
                     ? mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                     : MAP_FAILED;
  Ring* ring = nullptr;
  if (memory != MAP_FAILED) {
    if (own_ring->compare_exchange_strong(ring, static_cast<Ring*>(memory))) {
      ring = static_cast<Ring*>(memory);
      if (tell_session(Request::kRing, fd) != 0) streams = 0;  // The recording is over.
    } else {
      munmap(memory, sizeof(Ring));
    }
  }
  close(fd);
  return ring;
}

void put(Ring& ring, weave_stream stream, const char* packed, size_t size) {
  const auto needed = static_cast<uint32_t>((Ring::kHeader + size + 7) / 8 * 8);
  uint64_t head = ring.head.load(std::memory_order_relaxed);
  uint32_t padding = 0;
  do {
    const auto left = static_cast<uint32_t>(Ring::kBytes - head % Ring::kBytes);
    padding = left < needed ? left : 0;
    if (head + padding + needed > ring.tail.load(std::memory_order_acquire) + Ring::kBytes) {
      ++ring.dropped[stream];
      return;
    }
  } while (!ring.head.compare_exchange_weak(head, head + padding + needed));

  if (padding != 0) ring.word(head) = padding | Ring::kPadding << Ring::kStreamShift | Ring::kDone;
  head += padding;
  const uint32_t word = needed | stream << Ring::kStreamShift;
  ring.word(head).store(word, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_release);
  memcpy(ring.at(head) + sizeof word, &thread.id, sizeof thread.id);
  memcpy(ring.at(head) + Ring::kHeader, packed, size);
  ring.word(head).store(word | Ring::kDone, std::memory_order_release);
}

int emit_by_side(weave_stream stream, const void* records, uint32_t count) {
  Ring* ring = own_ring->load(std::memory_order_acquire);
  if (ring == nullptr && (ring = make_ring()) == nullptr) return ENOMEM;
  if (thread.ring != ring) thread = {ring, static_cast<uint32_t>(gettid())};
  return for_each_record(stream, records, count, [&](const void* record, uint64_t emit_ts) {
    char packed[kLargestPacked];
    put(*ring, stream, packed, pack(stream, record, emit_ts, packed));
    return 0;
  });
}

}  // namespace

const Transport kSideTransport = {
    .name = "side",
    .open = open_side,
    .listening = [] { return streams.load(std::memory_order_relaxed); },
    .emit = emit_by_side,
};

}  // namespace weave::emit
