#include "adapters/cuda/launches.h"

#include <utility>

namespace weave::cuda {

Launches::Launches(adapters::Sender& sender)
    : sender_(sender), slots_(std::make_unique<std::atomic<Slot>[]>(kSlots)) {}

uint64_t Launches::widen(uint32_t id) {
  // Threads would contend for the latest id if each call stored it.
  constexpr int32_t kStoreEvery = 1 << 16;
  const uint64_t latest = latest_id_.load(std::memory_order_relaxed);
  const auto ahead = static_cast<int32_t>(id - static_cast<uint32_t>(latest));
  const uint64_t wide = latest == 0 ? id : latest + static_cast<uint64_t>(int64_t{ahead});
  if (latest == 0 || ahead >= kStoreEvery) latest_id_.store(wide, std::memory_order_relaxed);
  return wide;
}

void Launches::expect(uint64_t correlation, bool is_kernel) {
  thread_local bool is_thread_counted = false;
  if (!std::exchange(is_thread_counted, true)) ++threads_;
  count_.fetch_add(1, std::memory_order_relaxed);
  ++sender_.unfinished();
  const Slot slot = {lap_of(correlation), is_kernel ? State::kKernel : State::kOther};
  const State before = slots_[correlation % kSlots].exchange(slot).state;
  if (before == State::kKernel) ++displaced_kernels_;
  if (before == State::kOther) {
    ++displaced_others_;
    --sender_.unfinished();  // It was most likely empty.
  }
}

void Launches::settle(uint64_t correlation, bool is_single_kernel) {
  std::atomic<Slot>& slot = slots_[correlation % kSlots];
  Slot seen = slot.load();
  while (seen.lap == lap_of(correlation)) {
    if (seen.state == State::kSettled) return;
    if (!slot.compare_exchange_weak(seen, {seen.lap, State::kSettled})) continue;
    --sender_.unfinished();
    return;
  }
  // A later launch has the slot, and has counted this one as displaced.
  uint64_t displaced = is_single_kernel ? displaced_kernels_.load() : 0;
  while (displaced > 0 && !displaced_kernels_.compare_exchange_weak(displaced, displaced - 1)) {
  }
  if (displaced > 0) --sender_.unfinished();
}

bool Launches::is_expected(uint64_t correlation) const {
  const Slot seen = slots_[correlation % kSlots].load();
  return seen.lap == lap_of(correlation) && seen.state != State::kSettled;
}

Launches::Unsettled Launches::take_unsettled() {
  Unsettled left = {.kernels = displaced_kernels_.exchange(0)};
  for (size_t slot = 0; slot < kSlots; ++slot) {
    const Slot seen = slots_[slot].load(std::memory_order_relaxed);
    if (seen.state == State::kSettled) continue;
    const State state = slots_[slot].exchange({seen.lap, State::kSettled}).state;
    left.kernels += state == State::kKernel ? 1 : 0;
    left.others += state == State::kOther ? 1 : 0;
  }
  if (const uint64_t taken = left.kernels + left.others; taken != 0)
    sender_.unfinished() -= static_cast<int64_t>(taken);
  left.others += displaced_others_.exchange(0);
  return left;
}

}  // namespace weave::cuda
