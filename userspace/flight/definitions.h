// The stacks, frames, names and devices to which other records refer by id. Each is sent when it is
// first used, which may be hours before the window.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "flight/kept_record.h"
#include "flight/parser.h"

namespace weave::flight {

class Definitions {
 public:
  using Shared = std::shared_ptr<const KeptRecord>;

  explicit Definitions(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Beyond the limit, it forgets the definitions that have gone unused for longest.
  void add(const ParsedRecord& definition, uint64_t now);
  void note_use_of_stack(uint32_t pid, uint32_t id, uint64_t now);
  bool has(Role role, uint32_t pid, uint64_t id) const;
  void forget_process(uint32_t pid);
  // Only the stacks that the recorder took itself can be defined again when they recur.
  void forget_own_stacks_unused_since(uint64_t time);

  // Returns them all, except for the stacks that were last used before that time.
  std::vector<Shared> used_since(uint64_t time) const;
  size_t bytes() const { return bytes_; }

 private:
  struct Key {
    uint32_t pid;
    Role role;
    uint64_t id;

    auto operator<=>(const Key&) const = default;
  };
  struct Definition {
    std::map<std::pair<uint32_t, uint32_t>, Shared> chunks;  // By event and offset.
    uint64_t used_at = 0;
  };
  using Entries = std::map<Key, Definition>;

  Entries::iterator erase(Entries::iterator entry);
  void shrink();

  size_t max_bytes_;
  size_t bytes_ = 0;
  Entries entries_;
};

}  // namespace weave::flight
