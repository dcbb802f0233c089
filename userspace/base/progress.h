// Shows long work on a terminal's stderr, and nothing anywhere else.
#pragma once

#include <atomic>
#include <cstdint>
#include <future>

namespace weave {

class Progress {
 public:
  // Shown for as long as one of these lives, from half a second on.
  Progress();
  ~Progress();

  // `what` is a literal. With a total of 0, no share is shown.
  static void begin(const char* what, uint64_t total = 0) {
    done_ = 0;
    total_ = total;
    what_ = what;
  }
  static void reach(uint64_t done) { done_.store(done, std::memory_order_relaxed); }

 private:
  static inline std::atomic<const char*> what_ = "working";
  static inline std::atomic<uint64_t> done_, total_;
  std::promise<void> end_;
  std::future<void> shown_;
};

}  // namespace weave
