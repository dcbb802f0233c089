// Says what kind of memory a physical address is.
#pragma once

#include <set>
#include <span>

#include "memory/iomem.h"

namespace weave::memory {

inline constexpr const char* kNoType = "N/A";

class MemoryMap {
 public:
  // Addresses that the same resources hold. The first piece is address 0 alone, which perf records
  // when it has no address.
  struct Piece {
    std::string type;
    std::optional<size_t> innermost;  // Nothing outside the map.
  };

  // `gpus` holds PCI addresses. Other GPUs are known by their drivers' names in the map.
  MemoryMap(std::vector<Resource> resources, std::set<std::string> gpus);

  const std::vector<Resource>& resources() const { return resources_; }
  const std::vector<Piece>& pieces() const { return pieces_; }

  size_t piece_of(uint64_t address) const {
    // Without branches, which scattered addresses would mispredict.
    size_t index = 0;
    for (size_t left = starts_.size(); left > 1; left -= left / 2) {
      index += starts_[index + left / 2] <= address ? left / 2 : 0;
    }
    return index;
  }
  uint64_t first_address(size_t piece) const { return starts_[piece]; }
  uint64_t last_address(size_t piece) const {
    return piece + 1 < starts_.size() ? starts_[piece + 1] - 1 : UINT64_MAX;
  }

  const std::string& type_of(uint64_t address) const { return pieces_[piece_of(address)].type; }

 private:
  std::vector<Resource> resources_;
  std::vector<uint64_t> starts_;
  std::vector<Piece> pieces_;
};

// The types that rank above a mere label, highest first.
std::span<const char* const> known_types();

}  // namespace weave::memory
