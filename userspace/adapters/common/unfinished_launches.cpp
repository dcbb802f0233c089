#include "adapters/common/unfinished_launches.h"

namespace weave::adapters {

void UnfinishedLaunches::add(Key key, const Launch& launch) const {
  if (table_ == nullptr) return;
  Slot& slot = table_->slots[key.number % emit::LaunchTable::kSlots];
  uint64_t expected = Slot::kFree;
  if (!slot.launched_at.compare_exchange_strong(expected, Slot::kClaimed)) return;
  slot.correlation.store(key.correlation, std::memory_order_relaxed);
  slot.kernel_id.store(launch.kernel_id, std::memory_order_relaxed);
  slot.agent.store(launch.agent, std::memory_order_relaxed);
  slot.flags.store(launch.flags | launch.stack_id << WEAVE_API_STACK_ID_SHIFT,
                   std::memory_order_relaxed);
  slot.launched_at.store(launch.time - table_->clock_offset);
}

UnfinishedLaunches::Slot* UnfinishedLaunches::find(Key key) const {
  if (table_ == nullptr) return nullptr;
  Slot& slot = table_->slots[key.number % emit::LaunchTable::kSlots];
  return slot.launched_at > Slot::kClaimed && slot.correlation == key.correlation ? &slot : nullptr;
}

void UnfinishedLaunches::set_stack(Key key, uint32_t stack_id) const {
  if (Slot* slot = find(key)) slot->flags |= stack_id << WEAVE_API_STACK_ID_SHIFT;
}

void UnfinishedLaunches::remove(Key key) const {
  if (Slot* slot = find(key)) slot->launched_at.store(Slot::kFree, std::memory_order_release);
}

void UnfinishedLaunches::remove_all(uint32_t runtime) const {
  for_each(runtime, [](Slot& slot, uint64_t /*time*/) { slot.launched_at = Slot::kFree; });
}

}  // namespace weave::adapters
