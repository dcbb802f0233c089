// Turns the trace of Arm's SPE in a recording into samples like those of any other event.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "base/spill_sorter.h"
#include "memory/spe_packets.h"
#include "perfdata/loss.h"
#include "perfdata/reader.h"
#include "perfdata/sample.h"

namespace weave::memory {

class SpeTrace {
 public:
  using OnSample = std::function<void(const perfdata::Event& event, const perfdata::Sample& sample,
                                      bool in_kernel)>;

  // Without `needs_threads`, on_sample() is called while the reader reads, and a sample has only
  // its address, weight and ip. With it, samples also have their time, pid and tid. Those are known
  // only when all has been read, so finish() then makes the calls.
  SpeTrace(perfdata::Reader& reader, bool needs_threads, OnSample on_sample);

  // Takes any of the kernel's records that is not a sample.
  void add_other(const perfdata::Record& record);
  void finish();

  // Returns the event that made the trace, or null if the recording has no such trace.
  const perfdata::Event* event() const;
  // These are about how event() was set up.
  bool has_physical_addresses() const;
  bool has_latency_threshold() const;

  void explain(std::vector<perfdata::Loss>& losses, Warnings& warnings) const;

 private:
  static constexpr uint32_t kUnknown = UINT32_MAX;

  // How the kernel turned ticks of the system's counter into perf's time.
  struct Clock {
    uint64_t to_time(uint64_t ticks) const;

    uint64_t shift, multiplier, zero;
    uint64_t first_ticks, ticks_mask;  // These undo the wrapping of a counter of under 64 bits.
  };

  // An access, or the moment at which a thread got a CPU.
  struct Moment {
    uint64_t time;
    uint32_t cpu, tid;
    std::optional<SpeAccess> access;

    bool operator<(const Moment& other) const {
      return time != other.time ? time < other.time : !access && other.access;
    }
  };

  void add_trace_record(const perfdata::Record& record, Bytes data);
  void set_clock(perfdata::Cursor in);
  void add_access(const SpeAccess& access, uint32_t cpu, uint32_t tid);
  void deliver(const SpeAccess& access, uint64_t time, uint32_t tid) const;

  const perfdata::Reader& reader_;
  bool needs_threads_;
  OnSample on_sample_;
  bool is_spe_ = false;
  std::optional<Clock> clock_;
  SpillSorter<Moment> moments_;
  std::unordered_map<uint32_t, uint32_t> pid_of_tid_;
  uint64_t malformed_ = 0, overflows_ = 0, collisions_ = 0;
};

}  // namespace weave::memory
