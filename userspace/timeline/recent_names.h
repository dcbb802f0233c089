// A small cache in front of an Interner. A loop makes the same few API calls in turn, and comparing
// a name with one candidate is quicker than hashing it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/interner.h"

namespace weave::timeline {

class RecentNames {
 public:
  explicit RecentNames(Interner& names) : names_(names) {}

  uint32_t id(std::string_view name) {
    if (name.empty()) return names_.id(name);
    // The names of one API start alike, but mostly differ in their length or their last letter.
    Entry& entry = entries_[(31 * name.size() + static_cast<uint8_t>(name.back())) % kEntries];
    if (entry.name != name) {
      entry.id = names_.id(name);
      entry.name = names_.text(entry.id);
    }
    return entry.id;
  }

 private:
  static constexpr size_t kEntries = 256;

  struct Entry {
    std::string_view name;  // It points into the Interner.
    uint32_t id = 0;
  };

  Interner& names_;
  std::array<Entry, kEntries> entries_;
};

}  // namespace weave::timeline
