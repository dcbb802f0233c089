// Shows how far a long command has come. It prints only if stderr is a terminal.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace weave {

// A process has one stderr and so one progress line, which any code may update through the static
// functions. The line is shown for as long as a Progress lives, once half a second has passed.
class Progress {
 public:
  Progress();
  ~Progress();

  // Starts a phase, whose name must be a string literal. With a total, a percentage is shown.
  static void begin(const char* phase, uint64_t total = 0) {
    done_ = 0;
    total_ = total;
    phase_ = phase;
  }
  // Says how much of the phase's total is done. It is cheap enough to call for each record.
  static void reach(uint64_t done) { done_.store(done, std::memory_order_relaxed); }

 private:
  class Printer;

  static inline std::atomic<const char*> phase_ = "working";
  static inline std::atomic<uint64_t> done_, total_;
  std::unique_ptr<Printer> printer_;
};

}  // namespace weave
