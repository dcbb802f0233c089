#include "memory/memory_map.h"

#include <algorithm>
#include <map>

namespace weave::memory {
namespace {

enum Rank { kPersistent, kCxl, kSoftReserved, kRam, kGpu, kPci, kOther };
constexpr const char* kTypes[] = {"Persistent Memory", "CXL Memory", "Soft Reserved",
                                  "System RAM",        "GPU Memory", "PCI Device"};

constexpr std::string_view kGpuDrivers[] = {"amdgpu", "radeon", "nvidia", "nouveau", "i915", "xe"};

// The name alone, or with a suffix such as " (legacy)" or " 0".
bool is_labelled(std::string_view label, std::string_view name) {
  return label.starts_with(name) && (label.size() == name.size() || label[name.size()] == ' ');
}

// A BAR is labelled with its device, as 0000:03:00.0; the domain may be longer.
bool is_pci_address(std::string_view label) {
  constexpr std::string_view kShape = "xxxx:xx:xx.x";
  if (label.size() < kShape.size()) return false;
  const size_t extra = label.size() - kShape.size();
  for (size_t i = 0; i < label.size(); ++i) {
    const char wanted = i < extra ? 'x' : kShape[i - extra];
    if (wanted == 'x' ? isxdigit(static_cast<unsigned char>(label[i])) == 0 : label[i] != wanted)
      return false;
  }
  return true;
}

Rank rank_of(const std::string& label, const std::set<std::string>& gpus) {
  if (is_labelled(label, "Persistent Memory")) return kPersistent;
  if (is_labelled(label, "CXL Window")) return kCxl;
  if (is_labelled(label, "Soft Reserved")) return kSoftReserved;
  if (is_labelled(label, "System RAM")) return kRam;
  if (!is_pci_address(label)) return kOther;
  return gpus.contains(label) ? kGpu : kPci;
}

// A driver may claim just one of its device's BARs, and often not the one with the memory.
void add_gpus_by_driver(const std::vector<Resource>& resources, std::set<std::string>& gpus) {
  for (const Resource& resource : resources) {
    if (resource.parent && std::ranges::count(kGpuDrivers, resource.label) > 0) {
      gpus.insert(resources[*resource.parent].label);
    }
  }
}

}  // namespace

std::span<const char* const> known_types() { return kTypes; }

MemoryMap::MemoryMap(std::vector<Resource> resources, std::set<std::string> gpus)
    : resources_(std::move(resources)), starts_{0}, pieces_{{kNoType, {}}} {
  add_gpus_by_driver(resources_, gpus);

  // Sweeps up the addresses: at each edge, some resources come or go.
  std::map<uint64_t, std::vector<size_t>> edges = {{1, {}}};
  for (size_t i = 0; i < resources_.size(); ++i) {
    edges[std::max<uint64_t>(resources_[i].start, 1)].push_back(i);
    if (resources_[i].last != UINT64_MAX) edges[resources_[i].last + 1].push_back(i);
  }
  std::set<std::pair<size_t, size_t>> by_depth;
  std::multiset<Rank> ranks;
  for (const auto& [address, changing] : edges) {
    for (const size_t i : changing) {
      const Rank rank = rank_of(resources_[i].label, gpus);
      if (by_depth.erase({resources_[i].depth, i}) > 0) {
        ranks.erase(ranks.find(rank));
      } else {
        by_depth.emplace(resources_[i].depth, i);
        ranks.insert(rank);
      }
    }
    starts_.push_back(address);
    if (by_depth.empty()) {
      pieces_.push_back({kNoType, {}});
      continue;
    }
    const Rank best = *ranks.begin();
    pieces_.push_back({best != kOther ? kTypes[best] : resources_[by_depth.begin()->second].label,
                       by_depth.rbegin()->second});
  }
}

}  // namespace weave::memory
