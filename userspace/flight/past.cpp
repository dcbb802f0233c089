#include "flight/past.h"

#include <utility>

namespace weave::flight {
namespace {

// A driver blocks a launch once about a thousand are waiting in its queue.
constexpr size_t kMaxLaunches = 4096;

// The key under which the record of an exec is kept. No event has this number.
constexpr uint32_t kNameAtExec = UINT32_MAX;

}  // namespace

// perf delivers its CPUs' records out of order.
void Past::keep_if_later(KeptRecord& kept, const ParsedRecord& record) {
  if (record.end < kept.time) return;
  bytes_ -= kept.footprint();
  kept.time = record.end;
  kept.bytes = record.bytes;
  bytes_ += kept.footprint();
}

template <class Map, class IsOutdated>
void Past::erase_if(Map& records, IsOutdated is_outdated) {
  std::erase_if(records, [&](const auto& entry) {
    if (!is_outdated(entry.first, entry.second)) return false;
    bytes_ -= entry.second.footprint();
    return true;
  });
}

void Past::add(const ParsedRecord& record) {
  if (record.role < Role::kCall) return;
  // A main thread's name is also that of its process, whose other threads may live on.
  if (record.ends_thread && record.tid != record.pid)
    exits_.push_back({.pid = record.pid, .tid = record.tid, .time = record.end});
  if (record.role == Role::kThreadState || record.ends_thread) forget_exited_threads(record.end);
  Process& process = processes_[record.pid];
  switch (record.role) {
    case Role::kCall:
      return add_launch(process, record);
    case Role::kWork:
      return keep_if_later(process.latest[{record.event, record.agent}], record);
    case Role::kReading:
    case Role::kLevel:
      return keep_if_later(process.latest[{record.event, record.id}], record);
    case Role::kMap:
      return add_map(process, record);
    case Role::kThreadName:
    case Role::kExec:
      return add_name(process, record);
    case Role::kFork:
      if (record.pid == record.tid && !process.of_threads.contains({record.tid, kNameAtExec}))
        share_maps(process, static_cast<uint32_t>(record.id));
      [[fallthrough]];
    default:
      return keep_if_later(process.of_threads[{record.tid, record.event}], record);
  }
}

// A thread's last waits come after its exit, because their stacks had to be unwound first.
void Past::forget_exited_threads(uint64_t now) {
  constexpr uint64_t kGraceNs = 3'000'000'000;
  for (; !exits_.empty() && exits_.front().time + kGraceNs < now; exits_.pop_front()) {
    const Exit& exit = exits_.front();
    const auto process = processes_.find(exit.pid);
    if (process == processes_.end()) continue;
    erase_if(process->second.of_threads, [&](const auto& key, const KeptRecord& kept) {
      return key.first == exit.tid && kept.time <= exit.time;
    });
  }
}

// A parent of 0 ends the sharing.
void Past::share_maps(Process& child, uint32_t parent) {
  const uint32_t former = std::exchange(child.shares_maps_of, parent);
  if (parent != 0) ++sharer_counts_[parent];
  if (former != 0 && --sharer_counts_[former] == 0) sharer_counts_.erase(former);
}

// A map that is listed again keeps its first time, since a child that was forked since has it too.
void Past::add_map(Process& process, const ParsedRecord& record) {
  if (process.maps.contains({record.id, record.variant})) return;
  const auto other = process.maps.lower_bound({record.id, 0});
  if (other != process.maps.end() && other->first.first == record.id) {
    if (other->second.time > record.end) return;
    bytes_ -= other->second.footprint();
    process.maps.erase(other);
  }
  keep_if_later(process.maps[{record.id, record.variant}], record);
}

// A new thread takes the name that its parent has at the time. So besides a thread's latest name,
// the one from its program's start is kept.
void Past::add_name(Process& process, const ParsedRecord& record) {
  if (record.role == Role::kThreadName)
    return keep_if_later(process.of_threads[{record.tid, record.event}], record);
  share_maps(process, 0);
  erase_if(process.maps,
           [&](const auto& /*key*/, const KeptRecord& map) { return map.time < record.end; });
  keep_if_later(process.of_threads[{record.tid, kNameAtExec}], record);
}

void Past::add_launch(Process& process, const ParsedRecord& record) {
  KeptRecord launch;
  if (process.launches.size() == kMaxLaunches) {
    launch = std::move(process.launches.front());  // Its memory is used again.
    launch.time = 0;
    process.launches.pop_front();
  }
  keep_if_later(launch, record);
  process.launches.push_back(std::move(launch));
}

bool Past::forget_process(uint32_t pid) {
  const auto found = processes_.find(pid);
  if (found == processes_.end()) return true;
  const auto always = [](const auto& /*key*/, const KeptRecord& /*kept*/) { return true; };
  Process& process = found->second;
  erase_if(process.latest, always);
  for (const KeptRecord& launch : std::exchange(process.launches, {})) bytes_ -= launch.footprint();
  if (sharer_counts_.contains(pid)) return false;
  share_maps(process, 0);
  erase_if(process.maps, always);
  erase_if(process.of_threads, always);
  processes_.erase(found);
  return true;
}

}  // namespace weave::flight
