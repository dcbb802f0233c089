#include "symbols/machine.h"

#include <utility>

#include "symbols/binaries.h"
#include "symbols/cache.h"

namespace weave::symbols {
namespace {

using Kind = perfdata::TaskChange::Kind;

const std::string kKernelName = "[kernel]";
const std::string kGeneratedName = "[generated]";
const std::string kUnknownName = "[unknown]";

}  // namespace

Machine::Machine(const perfdata::Metadata& meta, std::vector<perfdata::TaskChange> changes,
                 const Search& search)
    : binaries_(std::make_unique<Binaries>(meta, search)),
      defers_names_(search.defer_names),
      cache_(search.cache) {
  if (cache_ != nullptr) kernel_symbols_.swap(cache_->kernel_symbols);
  for (perfdata::TaskChange& change : changes) add_change(std::move(change));
}

Machine::~Machine() {
  if (cache_ != nullptr) kernel_symbols_.swap(cache_->kernel_symbols);
}

void Machine::add_change(perfdata::TaskChange change) {
  if (defers_names_ && change.kind == Kind::kMap && !is_generated_code(change.file.path))
    binaries_->binary_of(change.file, change.pid);
  const Change shared = std::make_shared<const perfdata::TaskChange>(std::move(change));
  if (!defers_names_) changes_.push_back(shared);
  unapplied_.emplace(shared->time, shared);
}

void Machine::advance_to(uint64_t time) {
  while (!unapplied_.empty() && unapplied_.begin()->first <= time) {
    apply(unapplied_.begin()->second);
    unapplied_.erase(unapplied_.begin());
  }
}

std::vector<UsedBinary> Machine::used_binaries() const { return binaries_->used_binaries(); }

const std::string* Machine::comm_of(uint32_t tid) { return comms_[tid]; }

void Machine::explain(Warnings& warnings) const { binaries_->explain(warnings); }

void Machine::apply(const Change& change) {
  if (!defers_names_) name_thread(*change);
  switch (change->kind) {
    case Kind::kMap:
      insert(processes_[change->pid], change);
      break;
    case Kind::kKernelMap:
      if (change->file.path.starts_with("[kernel.")) {
        kernel_map_ = change;
      } else {
        insert(modules_, change);
      }
      break;
    case Kind::kExec:
      processes_.erase(change->pid);
      break;
    case Kind::kFork:
      if (change->pid != change->parent_pid)
        processes_[change->pid] = AddressSpace(processes_[change->parent_pid]);
      break;
    case Kind::kName:
      break;
  }
}

void Machine::name_thread(const perfdata::TaskChange& change) {
  if (change.kind == Kind::kFork) comms_[change.tid] = comm_of(change.parent_tid);
  if (change.kind == Kind::kExec || change.kind == Kind::kName) comms_[change.tid] = &change.name;
}

// As with mmap(), a new map replaces only the parts of older ones that it covers.
void Machine::insert(AddressSpace& space, const Change& map) {
  const uint64_t start = map->start, end = start + map->size;
  if (end <= start) return;
  if (const Region* straddling = find(space, end)) space.try_emplace(end, *straddling);
  if (Region* before = find(space, start)) before->end = start;
  space.erase(space.lower_bound(start), space.lower_bound(end));
  space[start] = {.end = end, .map = map};
}

Machine::Region* Machine::find(AddressSpace& space, uint64_t address) {
  auto after = space.upper_bound(address);
  if (after == space.begin()) return nullptr;
  Region& region = (--after)->second;
  return address < region.end ? &region : nullptr;
}

Location Machine::locate_in_kernel(uint64_t address) {
  if (!kernel_symbols_) kernel_symbols_ = binaries_->load_kernel_symbols(kernel_map_.get());
  const Region* module = find(modules_, address);
  return {.file = module != nullptr ? &module->map->file.path : &kKernelName,
          .function = kernel_symbols_->find(address)};
}

const std::string* Machine::generated_function(uint32_t pid, uint64_t address) {
  if (defers_names_) return nullptr;
  const auto [entry, is_new] = generated_symbols_.try_emplace(pid);
  if (is_new) entry->second = binaries_->load_generated_symbols(pid);
  return entry->second.find(address);
}

Location Machine::locate(uint32_t pid, uint64_t address, bool in_kernel) {
  if (in_kernel) return locate_in_kernel(address);
  Region* region = find(processes_[pid], address);
  if (region == nullptr) return {.file = &kUnknownName, .mapped = false};

  const perfdata::TaskChange& map = *region->map;
  if (region->binary == nullptr && is_generated_code(map.file.path)) {
    // Code that a parent generated before it forked is listed only in the parent's perf map.
    const std::string* function = generated_function(pid, address);
    if (function == nullptr) function = generated_function(map.pid, address);
    return {.file = &kGeneratedName, .function = function, .generated = true};
  }

  if (region->binary == nullptr) region->binary = &binaries_->binary_of(map.file, map.pid);
  Binary& binary = *region->binary;
  const uint64_t offset = address - map.start + map.file_offset;
  if (defers_names_) binary.used_offsets.insert(offset);
  const std::string* function = binary.saved_symbols.find(offset);
  return {.file = &map.file.path,
          .function = function != nullptr ? function : binary.symbols.find(offset),
          .frames = &binary.frames,
          .elf_address = binary.symbols.address_of(offset).value_or(0),
          .with_lines = binary.wants_lines ? &binary : nullptr,
          .offset = offset};
}

}  // namespace weave::symbols
