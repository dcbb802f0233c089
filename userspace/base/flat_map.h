#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace weave {

// A map from two words, for look-ups that happen once per record: std::unordered_map's division
// and pointer chase would be a fifth of a report. References last until the next new key.
template <class Value>
class FlatMap {
 public:
  using Key = std::pair<uint64_t, uint64_t>;

  [[gnu::always_inline]] Value& operator[](Key key) {
    for (size_t at = place_of(key);; at = (at + 1) & (slots_.size() - 1)) {
      if (slots_[at] == 0) return add(key, at);
      auto& entry = entries_[slots_[at] - 1];
      if (entry.first == key) return entry.second;
    }
  }

  // In the order of their first use.
  const std::vector<std::pair<Key, Value>>& entries() const { return entries_; }

 private:
  size_t place_of(Key key) const {
    constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
    const uint64_t mixed = key.first * kOdd ^ key.second;
    return (mixed ^ mixed >> 32) * kOdd >> 32 & (slots_.size() - 1);
  }

  [[gnu::noinline]] Value& add(Key key, size_t at) {
    entries_.emplace_back(key, Value());
    slots_[at] = static_cast<uint32_t>(entries_.size());
    if (8 * entries_.size() > slots_.size()) {
      slots_.assign(2 * slots_.size(), 0);
      for (uint32_t i = 0; i < entries_.size(); ++i) {
        for (at = place_of(entries_[i].first); slots_[at] != 0;)
          at = (at + 1) & (slots_.size() - 1);
        slots_[at] = i + 1;
      }
    }
    return entries_.back().second;
  }

  std::vector<uint32_t> slots_ = std::vector<uint32_t>(16);
  std::vector<std::pair<Key, Value>> entries_;
};

}  // namespace weave
