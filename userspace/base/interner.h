#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

namespace weave {

// Numbers distinct strings from 0. Looking up a known one allocates nothing.
class Interner {
 public:
  Interner() = default;
  Interner(const Interner&) = delete;
  Interner& operator=(const Interner&) = delete;

  uint32_t id(std::string_view text) {
    if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
    const auto next = static_cast<uint32_t>(texts_.size());
    ids_.emplace(texts_.emplace_back(text), next);
    return next;
  }

  // Of one that is known.
  uint32_t find(std::string_view text) const { return ids_.at(text); }
  size_t size() const { return texts_.size(); }
  const std::string& text(uint32_t id) const { return texts_[id]; }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, uint32_t> ids_;
};

}  // namespace weave
