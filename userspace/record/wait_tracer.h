// Runs the BPF programs of bpf/waits.bpf.c, which watch the job's threads leave and get their CPUs.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/file.h"

namespace weave::record {

class WaitTracer {
 public:
  // Gets one of the messages that bpf/waits.h defines.
  using OnMessage = std::function<void(Bytes)>;

  // Follows these processes and those that they start. It begins paused. Throws Error if this
  // build, this kernel or this user cannot.
  static std::unique_ptr<WaitTracer> open(const std::vector<uint32_t>& pids, OnMessage on_message);
  virtual ~WaitTracer() = default;

  virtual void set_recording(bool recording) = 0;
  // Makes the programs report the waits that began before that time, and have not ended. The time
  // is on the host's CLOCK_BOOTTIME. Throws Error.
  virtual void report_open_waits(uint64_t before) = 0;
  // Hands over the messages that are waiting.
  virtual void drain() = 0;
};

}  // namespace weave::record
