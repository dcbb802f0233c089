#include "flight/definitions.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "base/stack_records.h"

namespace weave::flight {

void Definitions::add(const ParsedRecord& definition, uint64_t now) {
  Definition& entry = entries_[{definition.pid, definition.role, definition.id}];
  entry.used_at = now;
  Shared& chunk = entry.chunks[{definition.event, definition.variant}];
  // A repeat says nothing new, and the first has a time at which a stack's code was surely mapped.
  if (chunk != nullptr && definition.role != Role::kDevice) return;
  if (chunk != nullptr) bytes_ -= chunk->footprint();
  chunk = std::make_shared<KeptRecord>(
      KeptRecord{.time = definition.start, .bytes = std::string(definition.bytes)});
  bytes_ += chunk->footprint();
  if (bytes_ > max_bytes_) shrink();
}

void Definitions::note_use_of_stack(uint32_t pid, uint32_t id, uint64_t now) {
  const auto entry = entries_.find({pid, Role::kStack, id});
  if (entry != entries_.end()) entry->second.used_at = now;
}

bool Definitions::has(Role role, uint32_t pid, uint64_t id) const {
  return entries_.contains({pid, role, id});
}

Definitions::Entries::iterator Definitions::erase(Entries::iterator entry) {
  for (const auto& [place, chunk] : entry->second.chunks) bytes_ -= chunk->footprint();
  return entries_.erase(entry);
}

void Definitions::forget_process(uint32_t pid) {
  auto entry = entries_.lower_bound({pid, Role::kEvent, 0});
  while (entry != entries_.end() && entry->first.pid == pid) entry = erase(entry);
}

void Definitions::forget_own_stacks_unused_since(uint64_t time) {
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const bool is_own_stack = entry->first.role == Role::kStack && entry->first.id >= kStackIdLimit;
    entry = is_own_stack && entry->second.used_at < time ? erase(entry) : std::next(entry);
  }
}

// Stacks go first. They are the bulk, and only their use is known. A quarter of the room is freed,
// so that this is rare.
void Definitions::shrink() {
  std::vector<Entries::iterator> order;
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) order.push_back(entry);
  std::sort(order.begin(), order.end(), [](Entries::iterator a, Entries::iterator b) {
    return std::tuple(a->first.role != Role::kStack, a->second.used_at) <
           std::tuple(b->first.role != Role::kStack, b->second.used_at);
  });
  for (const Entries::iterator entry : order) {
    if (bytes_ <= max_bytes_ / 4 * 3) return;
    erase(entry);
  }
}

std::vector<Definitions::Shared> Definitions::used_since(uint64_t time) const {
  std::vector<Shared> used;
  for (const auto& [key, definition] : entries_) {
    if (key.role == Role::kStack && definition.used_at < time) continue;
    for (const auto& [place, chunk] : definition.chunks) used.push_back(chunk);
  }
  return used;
}

}  // namespace weave::flight
