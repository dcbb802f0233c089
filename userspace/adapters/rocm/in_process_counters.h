// Reads AMD counters from inside the profiled program. On a stock kernel, the shader (SQ) counters
// see only the queues of the process that counts, so the recorder cannot read them from outside.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <string>
#include <vector>

#include "adapters/common/threads.h"
#include "adapters/rocm/counting.h"

namespace weave::rocm {

class InProcessCounters {
 public:
  // The SDK allows this only during a tool's initialize(). Nothing is counted unless `record` has
  // asked for counters through kCountersVariable.
  explicit InProcessCounters(const std::vector<Agent>& agents);

  // A GPU is counted only once the program has given it work, so that the other GPUs stay free for
  // the processes that use them.
  void note_use(uint32_t gpu) { used_gpus_ |= uint64_t{1} << gpu % 64; }
  void finish();

 private:
  struct Gpu {
    explicit Gpu(const Agent& agent) : counting(agent) {}

    DeviceCounting counting;
    enum { kUnused, kCounting, kGivenUp } state = kUnused;
    uint64_t sampled_at = 0;
  };

  bool is_used(const Gpu& gpu) const;
  void tick();
  void start(Gpu& gpu);
  void emit(Gpu& gpu, uint32_t flags);

  std::vector<std::string> names_;
  std::list<Gpu> gpus_;
  std::atomic<uint64_t> used_gpus_ = 0;  // A bit for each GPU, by its agent_id.
  adapters::Ticker* ticker_ = nullptr;
};

}  // namespace weave::rocm
