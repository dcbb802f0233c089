// Keeps account of the launches whose kernels and copies CUPTI has not delivered yet. Whatever is
// left when the process ends, in any way, is a counted loss.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "adapters/common/sender.h"

namespace weave::cuda {

// Its functions take no lock, and may be called from any thread.
class Launches {
 public:
  explicit Launches(adapters::Sender& sender);

  // CUPTI's correlation ids have 32 bits, which a busy job uses up within hours. This adds the
  // bits that they have lost, for an id that is within two billion of the latest.
  uint64_t widen(uint32_t id);

  // Call this before the launch is made, because its record may come before it returns.
  void expect(uint64_t correlation, bool is_kernel);
  // The launch has its record, or has failed. A graph's may be settled many times, and that of a
  // single kernel only once.
  void settle(uint64_t correlation, bool is_single_kernel);
  // Whether expect() was called for the launch, and settle() was not.
  bool is_expected(uint64_t correlation) const;

  struct Unsettled {
    uint64_t kernels = 0;
    uint64_t others = 0;  // Copies, fills and graphs, which may have been empty.
  };
  // Gives up on all launches so far.
  Unsettled take_unsettled();

  uint64_t count() const { return count_.load(std::memory_order_relaxed); }
  // How many threads have made a launch.
  uint64_t threads() const { return threads_.load(std::memory_order_relaxed); }

 private:
  enum class State : uint16_t { kSettled, kKernel, kOther };
  struct alignas(uint32_t) Slot {
    uint16_t lap = 0;  // The id's next bits, which tell apart the launches that share the slot.
    State state = State::kSettled;
  };
  // Each launch has the slot of its id's low bits. Calls that we do not trace use up ids too, so a
  // job that polls while a long kernel runs can come round to that kernel's slot.
  static constexpr size_t kSlots = size_t{1} << 18;
  static uint16_t lap_of(uint64_t id) { return static_cast<uint16_t>(id / kSlots); }

  adapters::Sender& sender_;
  std::unique_ptr<std::atomic<Slot>[]> slots_;
  std::atomic<uint64_t> latest_id_ = 0;
  std::atomic<uint64_t> count_ = 0, threads_ = 0;
  // The launches that were still unsettled when a later one needed their slot.
  std::atomic<uint64_t> displaced_kernels_ = 0, displaced_others_ = 0;
};

}  // namespace weave::cuda
