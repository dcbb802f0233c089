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

using emit::LaunchSlot;
using emit::Ring;
using perfdata::UnfinishedWork;

constexpr uint32_t kEntryAlignment = 8;
constexpr uint32_t kStreamMask = 0xff;

bool has_dropped_records(const Ring& ring) {
  return std::ranges::any_of(ring.dropped, [](const auto& count) { return count != 0; });
}

void sort_by_launch(std::vector<UnfinishedWork>& work) {
  std::ranges::sort(work, {}, &UnfinishedWork::launched_at);
}

// Whether a forced flush could tell more about work that was launched before `time`.
bool has_doubtful_work(const emit::LaunchTable& table, uint64_t time) {
  return table.is_used != 0 && std::ranges::any_of(table.slots, [&](const LaunchSlot& slot) {
           const uint64_t launched_at = slot.launched_at;
           const uint32_t doubt =
               slot.flags & (LaunchSlot::kMayHaveFinished | LaunchSlot::kGivenUp);
           return launched_at > LaunchSlot::kClaimed && launched_at < time &&
                  doubt == LaunchSlot::kMayHaveFinished;
         });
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
  rings_.push_back({.pid = pid,
                    .shared = {static_cast<Ring*>(shared), Unmap()},
                    .alive_at = clock_.boottime_now()});
}

void Rings::find_abandoned() {
  const uint64_t now = clock_.boottime_now();
  for (ProcessRing& ring : rings_) {
    ring.is_abandoned = ring.is_abandoned || !is_running(ring.pid);
    if (!ring.is_abandoned) ring.alive_at = now;
  }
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
    if (ring.is_abandoned) {
      keep_launches(ring);
    } else {
      allocate_ahead(ring);
    }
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

void Rings::read_launches(const ProcessRing& ring, std::vector<UnfinishedWork>& work) const {
  const emit::LaunchTable& table = ring.shared->launches;
  if (table.is_used == 0) return;
  const uint64_t now = clock_.boottime_now();
  const uint64_t seen_at = ring.is_abandoned ? ring.alive_at : now;
  for (const LaunchSlot& slot : table.slots) {
    const uint64_t launched_at = slot.launched_at;
    if (launched_at <= LaunchSlot::kClaimed || launched_at > now) continue;
    const uint32_t flags = slot.flags;
    const UnfinishedWork entry = {.launched_at = launched_at,
                                  .unfinished_ns = seen_at - std::min(seen_at, launched_at),
                                  .correlation = slot.correlation,
                                  .kernel_id = slot.kernel_id,
                                  .pid = ring.pid,
                                  .agent = slot.agent,
                                  .stack_id = flags >> WEAVE_API_STACK_ID_SHIFT,
                                  .is_of_amd = (flags & LaunchSlot::kOfAmd) != 0,
                                  .is_graph = (flags & LaunchSlot::kGraph) != 0,
                                  .may_have_finished = (flags & LaunchSlot::kMayHaveFinished) != 0,
                                  .has_process_ended = ring.is_abandoned};
    if (slot.launched_at == launched_at) work.push_back(entry);
  }
}

// A job may start any number of processes, so we keep the oldest work of the latest ones.
void Rings::keep_launches(const ProcessRing& ring) {
  constexpr size_t kMostOfProcess = 1024, kMostInAll = 16 * kMostOfProcess;
  std::vector<UnfinishedWork> work;
  read_launches(ring, work);
  sort_by_launch(work);
  work.resize(std::min(work.size(), kMostOfProcess));
  left_by_ended_.insert(left_by_ended_.end(), work.begin(), work.end());
  if (left_by_ended_.size() > kMostInAll)
    left_by_ended_.erase(left_by_ended_.begin(), left_by_ended_.end() - kMostInAll);
}

std::vector<UnfinishedWork> Rings::unfinished_work() const {
  std::vector<UnfinishedWork> work = left_by_ended_;
  for (const ProcessRing& ring : rings_) read_launches(ring, work);
  sort_by_launch(work);
  return work;
}

void Rings::ask_for_exact_unfinished_work() {
  constexpr uint64_t kStuckNs = 500'000'000;
  const uint64_t stuck_before = clock_.boottime_now() - kStuckNs;
  for (const ProcessRing& ring : rings_) {
    emit::LaunchTable& table = ring.shared->launches;
    if (!ring.is_abandoned && has_doubtful_work(table, stuck_before))
      table.questions = table.answers + 1;
  }
}

bool Rings::awaits_exact_unfinished_work() const {
  return std::ranges::any_of(rings_, [](const ProcessRing& ring) {
    const emit::LaunchTable& table = ring.shared->launches;
    return !ring.is_abandoned && table.questions != table.answers;
  });
}

}  // namespace weave::record
