// Replays the recorded machine's processes and their maps in time order, to name the function at
// an address as it was when a sample was taken.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/error.h"
#include "perfdata/tasks.h"
#include "symbols/search.h"
#include "symbols/symbol_table.h"

namespace weave::symbols {

class Binaries;
class CallFrames;
struct Binary;
struct UsedBinary;

// What is known about an address. The pointers are valid for as long as the Machine lives or, if
// names are deferred, until it next changes.
struct Location {
  const std::string* file;
  const std::string* function = nullptr;  // The name is mangled. It is null if unknown.
  bool mapped = true;                     // Whether any map holds the address.
  bool generated = false;                 // Whether a JIT made the code.
  CallFrames* frames = nullptr;           // This is null unless the code is from a user's binary.
  uint64_t elf_address = 0;               // This is the address to look up in `frames`.
  Binary* with_lines = nullptr;           // This is null unless its lines are wanted.
  uint64_t offset = 0;                    // In the binary.
};

class Machine {
 public:
  // perf writes its rings one after another, so `changes` may be in any order.
  Machine(const perfdata::Metadata& meta, std::vector<perfdata::TaskChange> changes,
          const Search& search = {});
  ~Machine();

  // Adds a change that has become known since. If names are deferred, this also opens the file that
  // it maps, which may be gone by the time that it is needed.
  void add_change(perfdata::TaskChange change);

  // Applies the changes up to `time`. Changes are never taken back.
  void advance_to(uint64_t time);

  // Frees the maps of a process that has exited.
  void forget_process(uint32_t pid) { processes_.erase(pid); }

  Location locate(uint32_t pid, uint64_t address, bool in_kernel);

  // Returns the thread's name, or null if that is unknown.
  const std::string* comm_of(uint32_t tid);
  const std::unordered_map<uint32_t, const std::string*>& comms() const { return comms_; }

  // Adds a warning, with the remedy, for each reason that functions went unnamed.
  void explain(Warnings& warnings) const;

  // Returns the binaries and offsets that locate() was asked about. See Search::defer_names.
  std::vector<UsedBinary> used_binaries() const;

 private:
  using Change = std::shared_ptr<const perfdata::TaskChange>;

  // The part of a map that no later map has covered.
  struct Region {
    uint64_t end;
    Change map;
    Binary* binary = nullptr;  // It is loaded when it is first needed.
  };
  using AddressSpace = std::map<uint64_t, Region>;  // The key is a region's start.

  void apply(const Change& change);
  void name_thread(const perfdata::TaskChange& change);
  static void insert(AddressSpace& space, const Change& map);
  static Region* find(AddressSpace& space, uint64_t address);
  Location locate_in_kernel(uint64_t address);
  const std::string* generated_function(uint32_t pid, uint64_t address);

  std::unique_ptr<Binaries> binaries_;
  bool defers_names_;
  Cache* cache_;
  // This keeps the names that we hand out alive. It is empty if names are deferred, so that a
  // recorder's memory does not grow with every process that has come and gone.
  std::vector<Change> changes_;
  std::multimap<uint64_t, Change> unapplied_;  // By time.
  std::unordered_map<uint32_t, AddressSpace> processes_;
  std::unordered_map<uint32_t, const std::string*> comms_;
  std::map<uint32_t, SymbolTable> generated_symbols_;
  AddressSpace modules_;
  Change kernel_map_;
  std::optional<SymbolTable> kernel_symbols_;
};

}  // namespace weave::symbols
