#include "symbols/machine.h"

#include <algorithm>

namespace weave::symbols {
namespace {

using Kind = perfdata::TaskChange::Kind;

const std::string kKernelName = "[kernel]";
const std::string kGeneratedName = "[generated]";
const std::string kUnknownName = "[unknown]";

}  // namespace

Machine::Machine(const perfdata::Metadata& meta, std::vector<perfdata::TaskChange> changes,
                 Search search)
    : binaries_(meta, std::move(search)), changes_(std::move(changes)) {
  std::stable_sort(changes_.begin(), changes_.end(),
                   [](const auto& a, const auto& b) { return a.time < b.time; });
}

void Machine::advance_to(uint64_t time) {
  while (applied_ < changes_.size() && changes_[applied_].time <= time) apply(changes_[applied_++]);
}

void Machine::apply(const perfdata::TaskChange& change) {
  switch (change.kind) {
    case Kind::kMap:
      insert(processes_[change.pid], change);
      break;
    case Kind::kKernelMap:
      if (change.file.path.starts_with("[kernel.")) {
        kernel_map_ = &change;
      } else {
        insert(modules_, change);
      }
      break;
    case Kind::kExec:
      processes_.erase(change.pid);
      comms_[change.tid] = &change.name;
      break;
    case Kind::kFork:
      comms_[change.tid] = comm_of(change.parent_tid);
      if (change.pid != change.parent_pid) {
        processes_[change.pid] = AddressSpace(processes_[change.parent_pid]);
      }
      break;
    case Kind::kName:
      comms_[change.tid] = &change.name;
      break;
  }
}

// A new map replaces just the parts of older ones that it covers.
void Machine::insert(AddressSpace& space, const perfdata::TaskChange& map) {
  const uint64_t end = map.start + map.size;
  if (end <= map.start) return;
  if (const Region* straddling = find(space, end)) space.try_emplace(end, *straddling);
  if (Region* before = find(space, map.start)) before->end = map.start;
  space.erase(space.lower_bound(map.start), space.lower_bound(end));
  space[map.start] = {end, &map, nullptr};
}

Machine::Region* Machine::find(AddressSpace& space, uint64_t address) {
  auto after = space.upper_bound(address);
  if (after == space.begin()) return nullptr;
  Region& region = (--after)->second;
  return address < region.end ? &region : nullptr;
}

Location Machine::locate(uint32_t pid, uint64_t address, bool in_kernel) {
  if (in_kernel) {
    const Region* module = find(modules_, address);
    return {module != nullptr ? &module->map->file.path : &kKernelName,
            binaries_.kernel_symbols(kernel_map_).find(address)};
  }
  Region* region = find(processes_[pid], address);
  if (region == nullptr) return {&kUnknownName, nullptr, false};
  const perfdata::TaskChange& map = *region->map;
  if (region->binary == nullptr && is_generated_code(map.file.path)) {
    // What a parent generated before it forked is in the parent's map alone.
    const std::string* function = binaries_.generated_symbols(pid).find(address);
    if (function == nullptr) function = binaries_.generated_symbols(map.pid).find(address);
    return {&kGeneratedName, function, true, true};
  }
  if (region->binary == nullptr) region->binary = &binaries_.binary_of(map.file, map.pid);
  Binary& binary = *region->binary;
  const uint64_t offset = address - map.start + map.file_offset;
  return {&map.file.path, binary.symbols.find(offset),
          true,           false,
          &binary.frames, binary.symbols.address_of(offset).value_or(0)};
}

}  // namespace weave::symbols
