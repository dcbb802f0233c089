// The recorder's end of the side transport. Each process that emits has a ring in shared memory,
// and we copy its records from there to the side file.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/file.h"

namespace weave::emit {
struct Ring;
}
namespace weave::perfdata {
class SideChunks;
}

namespace weave::record {

// The job can write anything to its rings at any time, so nothing in them is trusted.
class Rings {
 public:
  // `wanted_streams` has a bit for each weave_stream to keep. Other records are discarded.
  explicit Rings(uint32_t wanted_streams);
  ~Rings();

  // Adds the format of each kind of record that drain() can produce.
  static void add_formats(perfdata::SideChunks& chunks);

  // Maps the ring that a process has sent. Memory that is not a sealed ring is ignored.
  void add(uint32_t pid, const Fd& memory);
  bool empty() const { return rings_.empty(); }

  // Moves every finished record to `chunks`, and unmaps the rings whose writers are gone.
  void drain(perfdata::SideChunks& chunks);

 private:
  struct Unmap {
    void operator()(emit::Ring* ring) const;
  };
  struct ProcessRing {
    uint32_t pid;
    std::unique_ptr<emit::Ring, Unmap> shared;
    uint64_t tail = 0;         // Our own copy, since the process could change the shared one.
    bool is_replaced = false;  // The pid has sent a newer ring, as it does after an exec.
  };

  void copy_records(ProcessRing& ring, bool is_abandoned, perfdata::SideChunks& chunks) const;

  uint32_t wanted_streams_;
  std::vector<ProcessRing> rings_;
};

}  // namespace weave::record
