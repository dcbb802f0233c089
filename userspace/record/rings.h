// The recorder's end of the rings in shared memory. Each process that emits has one.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "uapi/weave_schema.h"

namespace weave::emit {
struct Ring;
}

namespace weave::record {

struct RingEntry {
  weave_stream stream;
  uint32_t tid;  // In the process's own pid namespace.
  uint32_t cpu;
  std::string_view packed;
};

// Gets what the rings held, one ring after another.
class RingReader {
 public:
  virtual ~RingReader() = default;

  // `own_pid` is the pid by which the process knows itself.
  virtual void begin_ring(uint32_t pid, uint32_t own_pid) = 0;
  virtual void add_entry(const RingEntry& entry) = 0;
  virtual void add_loss(weave_stream stream, uint64_t count, std::string_view cause) = 0;
  // `is_last` says that the ring's program has ended.
  virtual void end_ring(bool is_last) = 0;
};

// The job can write anything to its rings at any time, so nothing in them is trusted.
class Rings {
 public:
  Rings();
  ~Rings();

  // Maps the ring that a process has sent. Memory that is not a sealed ring is ignored.
  void add(uint32_t pid, const Fd& memory);
  bool empty() const { return rings_.empty(); }

  // Finds the rings whose processes have exited. It reads /proc, so it costs more than a drain.
  void find_abandoned();
  // Hands over every finished record, and unmaps the rings that were abandoned.
  void drain(RingReader& reader);

 private:
  struct Unmap {
    void operator()(emit::Ring* ring) const;
  };
  struct ProcessRing {
    uint32_t pid;
    std::unique_ptr<emit::Ring, Unmap> shared;
    uint64_t tail = 0;  // Our own copy, since the process could change the shared one.
    size_t allocated = 0;
    bool is_abandoned = false;  // The process has exited, or has sent a newer ring after an exec.
  };

  static void allocate_ahead(ProcessRing& ring);
  static void read_entries(ProcessRing& ring, RingReader& reader);
  static void read_losses(const ProcessRing& ring, RingReader& reader);

  std::vector<ProcessRing> rings_;
};

}  // namespace weave::record
