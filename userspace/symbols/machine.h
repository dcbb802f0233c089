// The recorded machine's processes and their maps, replayed in time order.
#pragma once

#include <map>
#include <unordered_map>

#include "symbols/binaries.h"

namespace weave::symbols {

// Both stay valid as long as the Machine. `function` is mangled, and null if unknown.
struct Location {
  const std::string* file;
  const std::string* function;
  bool mapped = true;
  bool generated = false;
  CallFrames* frames = nullptr;  // With the address that they know it by.
  uint64_t address = 0;

  auto operator<=>(const Location& other) const {
    return std::tie(file, function) <=> std::tie(other.file, other.function);
  }
  bool operator==(const Location& other) const {
    return file == other.file && function == other.function;
  }
};

class Machine {
 public:
  // Records reach a file ring by ring, so `changes` may be in any order.
  Machine(const perfdata::Metadata& meta, std::vector<perfdata::TaskChange> changes,
          Search search = {});

  // Applies the changes up to `time`, which never goes back.
  void advance_to(uint64_t time);

  Location locate(uint32_t pid, uint64_t address, bool in_kernel);
  // Null if unknown.
  const std::string* comm_of(uint32_t tid) { return comms_[tid]; }

  const std::unordered_map<uint32_t, const std::string*>& comms() const { return comms_; }

  void explain(Warnings& warnings) const { binaries_.explain(warnings); }

 private:
  struct Region {
    uint64_t end;
    const perfdata::TaskChange* map;
    Binary* binary;  // Null until first needed.
  };
  using AddressSpace = std::map<uint64_t, Region>;

  void apply(const perfdata::TaskChange& change);
  static void insert(AddressSpace& space, const perfdata::TaskChange& map);
  static Region* find(AddressSpace& space, uint64_t address);

  Binaries binaries_;
  std::vector<perfdata::TaskChange> changes_;
  size_t applied_ = 0;
  std::unordered_map<uint32_t, AddressSpace> processes_;
  std::unordered_map<uint32_t, const std::string*> comms_;
  AddressSpace modules_;
  const perfdata::TaskChange* kernel_map_ = nullptr;
};

}  // namespace weave::symbols
