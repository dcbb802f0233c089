// The recorder's end of the rings in shared memory. Each process that emits has one.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "perfdata/side_format.h"
#include "record/perf_clock.h"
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

  // The work that has been launched and has not finished, oldest first. It includes the oldest of
  // what ended processes have left. Drain afterwards, to get the names that it refers to.
  std::vector<perfdata::UnfinishedWork> unfinished_work() const;
  // CUPTI holds back finished records behind an unfinished one. This asks each process that has had
  // such work for half a second to find out which is stuck, which takes it up to about 100 ms. If
  // that work ends after all, its records are a counted loss.
  void ask_for_exact_unfinished_work();
  // Whether a living process has yet to answer. One that is stopped never does.
  bool awaits_exact_unfinished_work() const;

 private:
  struct Unmap {
    void operator()(emit::Ring* ring) const;
  };
  struct ProcessRing {
    uint32_t pid;
    std::unique_ptr<emit::Ring, Unmap> shared;
    uint64_t tail = 0;  // Our own copy, since the process could change the shared one.
    size_t allocated = 0;
    uint64_t alive_at = 0;      // When the process was last known to run.
    bool is_abandoned = false;  // The process has exited, or has sent a newer ring after an exec.
  };

  static void allocate_ahead(ProcessRing& ring);
  static void read_entries(ProcessRing& ring, RingReader& reader);
  static void read_losses(const ProcessRing& ring, RingReader& reader);
  void read_launches(const ProcessRing& ring, std::vector<perfdata::UnfinishedWork>& work) const;
  void keep_launches(const ProcessRing& ring);

  PerfClock clock_{CLOCK_BOOTTIME};
  std::vector<ProcessRing> rings_;
  std::vector<perfdata::UnfinishedWork> left_by_ended_;
};

}  // namespace weave::record
