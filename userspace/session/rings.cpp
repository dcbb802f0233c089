#include "session/rings.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "base/side_format.h"

namespace weave::session {
namespace {

using emit::Ring;
using emit::SchemaField;

std::string format_of(size_t stream) {
  std::string text =
      fmt::format("name: {}\nID: {}\nformat:\n", emit::kSchema[stream].event, stream);
  size_t offset = 0;
  const auto add = [&](const char* type, const char* name, size_t size) {
    text += fmt::format("\tfield:{} {};\toffset:{};\tsize:{};\tsigned:{:d};\n", type, name, offset,
                        size, type[0] == 's');
    offset += size;
  };
  add("u64", "emit_ts", sizeof(uint64_t));
  text += "\n";  // The common fields end here.
  for (const SchemaField& field : emit::kSchema[stream].fields)
    add(packed_type(field), field.name, packed_size(field));
  return text + "\nprint fmt: \"\"\n";
}

}  // namespace

void Rings::Unmap::operator()(Ring* ring) const { munmap(ring, sizeof *ring); }

std::string Rings::formats() {
  std::string chunks;
  for (size_t stream = 0; stream < WEAVE_NR_STREAMS; ++stream) {
    chunks += side::chunk(side::kRecordFormat,
                          side::pair(emit::kSchema[stream].system, format_of(stream)));
  }
  return chunks;
}

void Rings::add(uint32_t pid, const Fd& memory) {
  struct stat status {};
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(memory.get(), &status) != 0 ||
      status.st_size != sizeof(Ring)) {
    return;
  }
  void* ring = mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  if (ring == MAP_FAILED) return;
  for (Attached& older : rings_) older.replaced = older.replaced || older.pid == pid;
  rings_.push_back({pid, std::unique_ptr<Ring, Unmap>(static_cast<Ring*>(ring))});
}

std::string_view Rings::drain() {
  out_.clear();
  std::erase_if(rings_, [&](Attached& attached) {
    const bool abandoned =
        attached.replaced || (kill(static_cast<pid_t>(attached.pid), 0) != 0 && errno == ESRCH);
    drain_one(attached, abandoned);
    return abandoned;
  });
  return out_;
}

void Rings::drain_one(Attached& attached, bool abandoned) {
  Ring& ring = *attached.ring;
  const size_t start = out_.size();
  out_ += side::chunk(side::kRecords, side::bytes_of(attached.pid));
  const size_t empty = out_.size();

  uint64_t& tail = attached.tail;
  const uint64_t head = std::min(ring.head.load(std::memory_order_acquire), tail + Ring::kBytes);
  while (tail < head) {
    const uint32_t word = ring.word(tail).load(std::memory_order_acquire);
    const bool done = (word & Ring::kDone) != 0;
    if (!done && !abandoned) break;
    // A writer that was killed before it stored its word has left only zeros.
    const size_t size = std::clamp<size_t>(word & Ring::kSizeMask & ~7U, Ring::kHeader,
                                           Ring::kBytes - tail % Ring::kBytes);
    const uint32_t stream = word >> Ring::kStreamShift & 0xff;
    if (done && stream < WEAVE_NR_STREAMS && (streams_ >> stream & 1) != 0) {
      const auto checked = static_cast<uint32_t>(size | stream << Ring::kStreamShift);
      out_.append(ring.at(tail), size);
      memcpy(&out_[out_.size() - size], &checked, sizeof checked);
    }
    memset(ring.at(tail), 0, size);
    tail += size;
  }
  ring.tail.store(tail, std::memory_order_release);

  for (size_t stream = 0; stream < WEAVE_NR_STREAMS; ++stream) {
    if (ring.dropped[stream].load(std::memory_order_relaxed) != 0)
      add_loss(emit::kSchema[stream].event, "the side file's ring was full",
               ring.dropped[stream].exchange(0));
  }
  const auto size = static_cast<uint32_t>(out_.size() - empty + sizeof attached.pid);
  memcpy(&out_[start + sizeof(side::Chunk)], &size, sizeof size);
  if (out_.size() == empty) out_.resize(start);
}

// A records_dropped entry, as the writer would have made it had there been room.
void Rings::add_loss(const char* stream, const char* cause, uint64_t count) {
  const auto first = static_cast<uint32_t>(strlen(stream) + 1);
  const auto second = static_cast<uint32_t>(strlen(cause) + 1);
  std::string body = side::bytes_of(uint32_t{0}) + side::bytes_of(now_ns()) +
                     side::bytes_of(count) + side::bytes_of(first << 16 | 4U) +
                     side::bytes_of(second << 16 | first) + side::pair(stream, cause) + '\0';
  const auto size = static_cast<uint32_t>((sizeof(uint32_t) + body.size() + 7) / 8 * 8);
  body.resize(size - sizeof(uint32_t));
  out_ += side::bytes_of(size | WEAVE_STREAM_DROPPED << Ring::kStreamShift) + body;
}

}  // namespace weave::session
