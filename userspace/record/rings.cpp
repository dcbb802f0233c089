#include "record/rings.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/schema.h"
#include "emit/recorder_api.h"
#include "perfdata/side_writer.h"

namespace weave::record {
namespace {

using emit::Ring;

constexpr uint32_t kEntryAlignment = 8;
constexpr uint32_t kStreamMask = 0xff;

// Describes a stream's packed records as a tracefs format file would, with the stream as the id.
std::string format_of(size_t stream) {
  std::string text = fmt::format("name: {}\nID: {}\nformat:\n", kSchema[stream].event, stream);
  size_t offset = 0;
  const auto add_field = [&](const char* type, const char* name, size_t size) {
    text += fmt::format("\tfield:{} {};\toffset:{};\tsize:{};\tsigned:{:d};\n", type, name, offset,
                        size, type[0] == 's');
    offset += size;
  };
  add_field("u64", "emit_ts", sizeof(uint64_t));
  text += "\n";  // An empty line ends the fields that all events have in common.
  for (const SchemaField& field : kSchema[stream].fields)
    add_field(packed_type(field), field.name, packed_size(field));
  return text + "\nprint fmt: \"\"\n";
}

// Returns the packed records_dropped record that a writer would have emitted, had there been room.
std::string pack_loss(std::string_view event, uint64_t count) {
  constexpr std::string_view kCause = "the side file's ring was full";
  // A __rel_loc has a string's size in its high half. Its low half is the distance from the end of
  // the __rel_loc to the string.
  const auto rel_loc = [](size_t size, size_t distance) {
    return static_cast<uint32_t>(size << 16 | distance);
  };
  const struct {
    uint64_t emit_ts;
    uint64_t count;
    uint32_t event;
    uint32_t cause;
  } fields = {.emit_ts = now_ns(),
              .count = count,
              .event = rel_loc(event.size() + 1, sizeof(uint32_t)),
              .cause = rel_loc(kCause.size() + 1, event.size() + 1)};

  std::string packed(reinterpret_cast<const char*>(&fields), sizeof fields);
  packed.append(event) += '\0';
  packed.append(kCause) += '\0';
  packed.resize((packed.size() + kEntryAlignment - 1) / kEntryAlignment * kEntryAlignment);
  return packed;
}

// Adds a record for each stream of which the writers have dropped records since the last call.
void add_losses(Ring& ring, perfdata::SideChunks& chunks) {
  for (size_t stream = 0; stream < WEAVE_NR_STREAMS; ++stream) {
    if (ring.dropped[stream].load(std::memory_order_relaxed) == 0) continue;
    chunks.add_record(WEAVE_STREAM_DROPPED, /*tid=*/0,
                      pack_loss(kSchema[stream].event, ring.dropped[stream].exchange(0)));
  }
}

bool has_exited(uint32_t pid) { return kill(static_cast<pid_t>(pid), 0) != 0 && errno == ESRCH; }

}  // namespace

Rings::Rings(uint32_t wanted_streams) : wanted_streams_(wanted_streams) {}
Rings::~Rings() = default;

void Rings::Unmap::operator()(Ring* ring) const { munmap(ring, sizeof *ring); }

void Rings::add_formats(perfdata::SideChunks& chunks) {
  for (size_t stream = 0; stream < WEAVE_NR_STREAMS; ++stream)
    chunks.add_record_format(kSchema[stream].system, format_of(stream));
}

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
    if (older.pid == pid) older.is_replaced = true;
  }
  rings_.push_back({.pid = pid, .shared = {static_cast<Ring*>(shared), Unmap()}});
}

void Rings::drain(perfdata::SideChunks& chunks) {
  std::erase_if(rings_, [&](ProcessRing& ring) {
    const bool is_abandoned = ring.is_replaced || has_exited(ring.pid);
    chunks.begin_records(ring.pid);
    copy_records(ring, is_abandoned, chunks);
    add_losses(*ring.shared, chunks);
    chunks.end_records();
    return is_abandoned;
  });
}

// Entries are read in order, and reading stops at the first one that its writer has not finished.
// In an abandoned ring no writer will ever finish, so there such an entry is skipped instead.
void Rings::copy_records(ProcessRing& ring, bool is_abandoned, perfdata::SideChunks& chunks) const {
  Ring& shared = *ring.shared;
  uint64_t& tail = ring.tail;
  const uint64_t head = std::min(shared.head.load(std::memory_order_acquire), tail + Ring::kBytes);
  while (tail < head) {
    const uint32_t word = shared.word(tail).load(std::memory_order_acquire);
    const bool is_finished = (word & Ring::kDone) != 0;
    if (!is_finished && !is_abandoned) break;
    // The clamp keeps us inside the ring. It also steps over the zeros that a writer leaves if it
    // is killed after claiming its space and before storing the size.
    const size_t size = std::clamp<size_t>(word & Ring::kSizeMask & ~(kEntryAlignment - 1),
                                           Ring::kHeader, Ring::kBytes - tail % Ring::kBytes);
    const auto stream = static_cast<uint16_t>(word >> Ring::kStreamShift & kStreamMask);
    char* entry = shared.at(tail);
    if (is_finished && stream < WEAVE_NR_STREAMS && (wanted_streams_ >> stream & 1) != 0) {
      uint32_t tid = 0;
      memcpy(&tid, entry + sizeof word, sizeof tid);
      chunks.add_record(stream, tid, {entry + Ring::kHeader, size - Ring::kHeader});
    }
    memset(entry, 0, size);
    tail += size;
  }
  shared.tail.store(tail, std::memory_order_release);
}

}  // namespace weave::record
