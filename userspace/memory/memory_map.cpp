#include "memory/memory_map.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <utility>

namespace weave::memory {
namespace {

// Where nested resources have different types, the one that comes first here wins.
enum Rank { kPersistent, kCxl, kSoftReserved, kRam, kGpu, kPci, kOther };
constexpr const char* kTypes[] = {"Persistent Memory", "CXL Memory", "Soft Reserved",
                                  "System RAM",        "GPU Memory", "PCI Device"};

constexpr std::string_view kGpuDrivers[] = {"amdgpu", "radeon", "nvidia", "nouveau", "i915", "xe"};

// Returns whether the label is the name, alone or with a suffix such as " (legacy)" or " 0".
bool is_labelled(std::string_view label, std::string_view name) {
  return label.starts_with(name) && (label.size() == name.size() || label[name.size()] == ' ');
}

// A BAR is labelled with its device's address, such as 0000:03:00.0. The domain may be longer.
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

// A driver may claim just one of its device's BARs, and often not the one with the memory. So a
// GPU driver's name under any BAR marks the whole device as a GPU.
void add_gpus_by_driver(const std::vector<Resource>& resources, std::set<std::string>& gpus) {
  for (const Resource& resource : resources) {
    if (resource.parent && std::ranges::count(kGpuDrivers, resource.label) > 0) {
      gpus.insert(resources[*resource.parent].label);
    }
  }
}

// The resources that hold the address which a sweep up the address space has reached.
class OpenResources {
 public:
  OpenResources(const std::vector<Resource>& resources, const std::set<std::string>& gpus)
      : resources_(resources), gpus_(gpus) {}

  // This is called for each resource at its start, and again just after its end.
  void open_or_close(size_t index) {
    const Resource& resource = resources_[index];
    size_t& count = count_by_rank_[rank_of(resource.label, gpus_)];
    if (by_depth_.erase({resource.depth, index}) > 0) {
      --count;
    } else {
      by_depth_.insert({resource.depth, index});
      ++count;
    }
  }

  MemoryMap::AddressRange current_range() const {
    if (by_depth_.empty()) return {.type = kNoType, .innermost = {}};
    const size_t outermost = by_depth_.begin()->second;
    const size_t innermost = by_depth_.rbegin()->second;
    for (size_t rank = 0; rank < kOther; ++rank) {
      if (count_by_rank_[rank] > 0) return {.type = kTypes[rank], .innermost = innermost};
    }
    return {.type = resources_[outermost].label, .innermost = innermost};
  }

 private:
  const std::vector<Resource>& resources_;
  const std::set<std::string>& gpus_;
  std::set<std::pair<size_t, size_t>> by_depth_;  // Each pair is a depth and an index.
  std::array<size_t, kOther + 1> count_by_rank_{};
};

}  // namespace

std::span<const char* const> known_types() { return kTypes; }

MemoryMap::MemoryMap(std::vector<Resource> resources, std::set<std::string> gpus)
    : resources_(std::move(resources)), starts_{0}, ranges_{{kNoType, {}}} {
  add_gpus_by_driver(resources_, gpus);

  // An edge is an address at which some resources start or end. Each edge starts a range.
  std::map<uint64_t, std::vector<size_t>> edges = {{1, {}}};
  for (size_t i = 0; i < resources_.size(); ++i) {
    edges[std::max<uint64_t>(resources_[i].start, 1)].push_back(i);
    if (resources_[i].last != UINT64_MAX) edges[resources_[i].last + 1].push_back(i);
  }
  OpenResources open(resources_, gpus);
  for (const auto& [address, changing] : edges) {
    for (const size_t index : changing) open.open_or_close(index);
    starts_.push_back(address);
    ranges_.push_back(open.current_range());
  }
}

MemoryMap::MemoryMap(MemoryMap&& other) noexcept = default;
MemoryMap& MemoryMap::operator=(MemoryMap&& other) noexcept = default;
MemoryMap::~MemoryMap() = default;

}  // namespace weave::memory
