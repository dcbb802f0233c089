// Says what kind of memory a physical address is.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "memory/iomem.h"

namespace weave::memory {

inline constexpr const char* kNoType = "N/A";

class MemoryMap {
 public:
  // The address space is cut into ranges at every start and end of a resource, so the addresses in
  // a range all lie in the same resources. The first range is address 0 alone, which perf records
  // when it has no address.
  struct AddressRange {
    std::string type;
    std::optional<size_t> innermost;  // This indexes resources(), unless none holds the range.
  };

  // `gpus` holds PCI addresses. Other GPUs are known by their drivers' names in the map.
  MemoryMap(std::vector<Resource> resources, std::set<std::string> gpus);
  MemoryMap(MemoryMap&& other) noexcept;
  MemoryMap& operator=(MemoryMap&& other) noexcept;
  ~MemoryMap();

  const std::vector<Resource>& resources() const { return resources_; }
  const std::vector<AddressRange>& ranges() const { return ranges_; }
  const std::vector<AddressRange>& pieces() const { return ranges_; }

  size_t range_of(uint64_t address) const {
    // This binary search has no branches, because scattered addresses would mispredict them.
    size_t index = 0;
    for (size_t left = starts_.size(); left > 1; left -= left / 2) {
      index += starts_[index + left / 2] <= address ? left / 2 : 0;
    }
    return index;
  }
  uint64_t first_address(size_t range) const { return starts_[range]; }
  uint64_t last_address(size_t range) const {
    return range + 1 < starts_.size() ? starts_[range + 1] - 1 : UINT64_MAX;
  }

  const std::string& type_of(uint64_t address) const { return ranges_[range_of(address)].type; }

 private:
  std::vector<Resource> resources_;
  std::vector<uint64_t> starts_;
  std::vector<AddressRange> ranges_;
};

// Returns the types that we recognise, in order of precedence. Any other memory takes the label of
// its outermost resource as its type.
std::span<const char* const> known_types();

}  // namespace weave::memory
