// A hash map for the look-ups that happen once for each record.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace weave {

// Maps a pair of 64-bit numbers to a value, and remembers the order in which keys were first used.
// A reference to a value is valid until the next new key is added.
//
// The libraries' tables are too slow for this. A look-up here takes a third of the time that an
// absl::flat_hash_map from key to position takes, and std::unordered_map's division and pointer
// chasing would be a fifth of the time of `report`.
//
// The entries lie in a vector, and a table of slots with linear probing finds them by key.
template <class Value>
class FlatMap {
 public:
  using Key = std::pair<uint64_t, uint64_t>;

  [[gnu::always_inline]] Value& operator[](Key key) {
    // Neighbouring records often have the same key, so the latest one is tried first.
    if (latest_ != kFree && entries_[latest_ - 1].first == key) return entries_[latest_ - 1].second;
    for (size_t slot = first_slot(key);; slot = next_slot(slot)) {
      latest_ = slots_[slot];
      if (latest_ == kFree) return add(key, slot);
      auto& entry = entries_[latest_ - 1];
      if (entry.first == key) return entry.second;
    }
  }

  // The entries are in the order of their keys' first use.
  const std::vector<std::pair<Key, Value>>& entries() const { return entries_; }

 private:
  static constexpr uint32_t kFree = 0;
  static constexpr size_t kInitialSlots = 16;
  // With a table this sparse, nearly every key is found in its first slot.
  static constexpr size_t kMinSlotsPerEntry = 8;

  size_t first_slot(Key key) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const uint64_t mixed = key.first * kGoldenRatio ^ key.second;
    return (mixed ^ mixed >> 32) * kGoldenRatio >> 32 & (slots_.size() - 1);
  }
  size_t next_slot(size_t slot) const { return (slot + 1) & (slots_.size() - 1); }

  [[gnu::noinline]] Value& add(Key key, size_t slot) {
    entries_.emplace_back(key, Value());
    slots_[slot] = static_cast<uint32_t>(entries_.size());
    if (kMinSlotsPerEntry * entries_.size() > slots_.size()) grow();
    return entries_.back().second;
  }

  void grow() {
    slots_ = std::vector<uint32_t>(2 * slots_.size());
    for (uint32_t i = 0; i < entries_.size(); ++i) {
      size_t slot = first_slot(entries_[i].first);
      while (slots_[slot] != kFree) slot = next_slot(slot);
      slots_[slot] = i + 1;
    }
  }

  // Each slot holds kFree, or an entry's index plus one. Their number is a power of two.
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(kInitialSlots);
  std::vector<std::pair<Key, Value>> entries_;
  uint32_t latest_ = kFree;  // The contents of the slot at which the latest look-up ended.
};

}  // namespace weave
