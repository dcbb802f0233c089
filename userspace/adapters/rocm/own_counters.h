// Counts from inside the program what a daemon cannot see on a stock kernel.
#pragma once

#include <atomic>
#include <list>

#include "adapters/common/ticker.h"
#include "adapters/rocm/counting.h"

namespace weave::rocm {

class OwnCounters {
 public:
  // Only inside a tool's initialize(). Does nothing unless `record` has asked for counters.
  explicit OwnCounters(const std::vector<Agent>& agents);

  // A GPU is counted from the first work that the program gives it.
  void note_use(uint32_t gpu) { used_ |= uint64_t{1} << gpu % 64; }
  void finish();

 private:
  struct Gpu {
    explicit Gpu(const Agent& agent) : counting(agent) {}

    DeviceCounting counting;
    enum { kUnused, kCounting, kGivenUp } state = kUnused;
    uint64_t sampled_at = 0;
  };

  void tick();
  void start(Gpu& gpu);
  void emit(Gpu& gpu, uint32_t flags);

  std::vector<std::string> names_;
  std::list<Gpu> gpus_;
  std::atomic<uint64_t> used_ = 0;
  adapters::Ticker* ticker_ = nullptr;
};

}  // namespace weave::rocm
