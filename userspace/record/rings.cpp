#include "record/rings.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "base/old_glibc.h"
#include "emit/recorder_api.h"
#include "record/child.h"

namespace weave::record {
namespace {

using emit::Ring;

constexpr uint32_t kEntryAlignment = 8;
constexpr uint32_t kStreamMask = 0xff;

bool has_dropped_records(const Ring& ring) {
  return std::ranges::any_of(ring.dropped, [](const auto& count) { return count != 0; });
}

}  // namespace

Rings::Rings() = default;
Rings::~Rings() = default;

void Rings::Unmap::operator()(Ring* ring) const { munmap(ring, sizeof *ring); }

void Rings::add(uint32_t pid, const Fd& memory) {
  // Without the seal, the sender could shrink the memory, and our next read would raise SIGBUS.
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  struct stat status {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(memory.get(), &status) != 0 ||
      status.st_size != sizeof(Ring)) {
    return;
  }
  void* shared = mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  if (shared == MAP_FAILED) return;
  for (ProcessRing& older : rings_) {
    if (older.pid == pid) older.is_abandoned = true;
  }
  rings_.push_back({.pid = pid, .shared = {static_cast<Ring*>(shared), Unmap()}});
}

void Rings::find_abandoned() {
  for (ProcessRing& ring : rings_) ring.is_abandoned = ring.is_abandoned || !is_running(ring.pid);
}

void Rings::drain(RingReader& reader) {
  for (ProcessRing& ring : rings_) {
    reader.begin_ring(ring.pid, ring.shared->own_pid);
    read_entries(ring, reader);
    // If we were held up, the ring may have filled meanwhile. Those entries come before the loss.
    if (has_dropped_records(*ring.shared)) read_entries(ring, reader);
    ring.shared->tail.store(ring.tail, std::memory_order_release);
    read_losses(ring, reader);
    reader.end_ring(ring.is_abandoned);
    if (!ring.is_abandoned) allocate_ahead(ring);
  }
  std::erase_if(rings_, [](const ProcessRing& ring) { return ring.is_abandoned; });
}

// On a ring's first lap, each new page would cost its writer a fault. We take that cost, but only
// for a ring that is busy, since a quiet one may never need its pages.
void Rings::allocate_ahead(ProcessRing& ring) {
  constexpr size_t kBusyBytes = 16 << 10, kStepBytes = 4 << 20;
  if (ring.tail < kBusyBytes || ring.allocated == Ring::kBytes ||
      ring.allocated > ring.tail + kStepBytes)
    return;
  madvise(ring.shared->at(ring.allocated), kStepBytes, MADV_POPULATE_WRITE);
  ring.allocated += kStepBytes;
}

// Entries are read in order, and reading stops at the first one that its writer has not finished.
// In an abandoned ring no writer will ever finish, so there such an entry is skipped instead.
void Rings::read_entries(ProcessRing& ring, RingReader& reader) {
  Ring& shared = *ring.shared;
  uint64_t& tail = ring.tail;
  const uint64_t head = std::min(shared.head.load(std::memory_order_acquire), tail + Ring::kBytes);
  while (tail < head) {
    const uint32_t word = shared.word(tail).load(std::memory_order_acquire);
    const bool is_finished = (word & Ring::kDone) != 0;
    if (!is_finished && !ring.is_abandoned) break;
    // The clamp keeps us inside the ring. It also steps over the zeros that a writer leaves if it
    // is killed after claiming its space and before storing the size.
    const size_t size = std::clamp<size_t>(word & Ring::kSizeMask & ~(kEntryAlignment - 1),
                                           kEntryAlignment, Ring::kBytes - tail % Ring::kBytes);
    const uint32_t stream = word >> Ring::kStreamShift & kStreamMask;
    char* entry = shared.at(tail);
    if (is_finished && stream < WEAVE_NR_STREAMS && size > Ring::kHeader) {
      Ring::Origin origin{};
      memcpy(&origin, entry + sizeof word, sizeof origin);
      reader.add_entry({.stream = static_cast<weave_stream>(stream),
                        .tid = origin.tid,
                        .cpu = origin.cpu,
                        .packed = {entry + Ring::kHeader, size - Ring::kHeader}});
    }
    memset(entry, 0, size);
    tail += size;
  }
}

void Rings::read_losses(const ProcessRing& ring, RingReader& reader) {
  Ring& shared = *ring.shared;
  for (unsigned stream = 0; stream < WEAVE_NR_STREAMS; ++stream) {
    if (shared.dropped[stream].load(std::memory_order_relaxed) == 0) continue;
    reader.add_loss(static_cast<weave_stream>(stream), shared.dropped[stream].exchange(0),
                    kRingFullCause);
  }
  if (!ring.is_abandoned) return;
  for (const std::atomic<int64_t>& counter : shared.unfinished_work) {
    if (const int64_t count = counter; count > 0) {
      reader.add_loss(
          WEAVE_STREAM_DISPATCH, static_cast<uint64_t>(count),
          "the process exited or called exec before the runtime had reported this work");
    }
  }
}

}  // namespace weave::record
