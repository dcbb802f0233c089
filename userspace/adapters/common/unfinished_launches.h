// An adapter's side of the table in emit/launch_table.h. It takes no lock and makes no system call.
// Where the transport has no such table, it does nothing.
#pragma once

#include <cstdint>

#include "emit/launch_table.h"

namespace weave::adapters {

class UnfinishedLaunches {
 public:
  using Slot = emit::LaunchSlot;

  // Names an entry. The `number` chooses its slot, and should count up from launch to launch.
  struct Key {
    uint64_t number = 0;
    uint64_t correlation = 0;
  };
  struct Launch {
    uint64_t time = 0;  // As now_ns() gives it.
    uint64_t kernel_id = 0;
    uint32_t agent = 0;
    uint32_t stack_id = 0;
    uint32_t flags = 0;  // Those of a Slot.
  };

  // `table` may be null.
  explicit UnfinishedLaunches(emit::LaunchTable* table = nullptr) : table_(table) {}

  bool has_table() const { return table_ != nullptr; }
  emit::LaunchTable& table() const { return *table_; }

  // If the slot is taken it keeps its entry, because the oldest work is what explains a hang.
  void add(Key key, const Launch& launch) const;
  // For a launch that was added before its call had returned.
  void set_stack(Key key, uint32_t stack_id) const;
  void remove(Key key) const;
  // Returns null if the table has no such entry.
  Slot* find(Key key) const;

  // Calls visit(slot, launch time) for each entry whose kOfAmd and kOfCuda flags are `runtime`.
  // The time is as now_ns() gives it.
  template <class Visit>
  void for_each(uint32_t runtime, Visit visit) const {
    if (table_ == nullptr) return;
    for (Slot& slot : table_->slots) {
      const uint64_t time = slot.launched_at.load();
      if (time > Slot::kClaimed && (slot.flags & (Slot::kOfAmd | Slot::kOfCuda)) == runtime)
        visit(slot, time + table_->clock_offset);
    }
  }
  // For work that has been counted as lost.
  void remove_all(uint32_t runtime) const;

 private:
  emit::LaunchTable* table_;
};

}  // namespace weave::adapters
