#include "catalog/catalog.h"

#include <algorithm>
#include <cctype>

namespace weave::catalog {

bool Counter::exists_on(uint32_t device) const {
  return devices.empty() || std::ranges::count(devices, device) != 0;
}

void Counter::add_device(uint32_t device) {
  if (devices.empty() || !exists_on(device)) devices.push_back(device);
}

Catalog::Catalog() = default;
Catalog::Catalog(const Catalog& other) = default;
Catalog::Catalog(Catalog&& other) noexcept = default;
Catalog& Catalog::operator=(const Catalog& other) = default;
Catalog& Catalog::operator=(Catalog&& other) noexcept = default;
Catalog::~Catalog() = default;

Counter& Catalog::add(std::string_view name, std::string_view unit, std::string_view meaning,
                      Kind kind, int8_t exponent) {
  Counter& counter = counters.emplace_back();
  counter.id = static_cast<uint32_t>(counters.size() - 1);
  counter.name = name;
  counter.unit = unit;
  counter.meaning = meaning;
  counter.kind = kind;
  counter.exponent = exponent;
  return counter;
}

const Counter* Catalog::find(uint32_t id) const {
  // In most catalogs a counter's id is its index.
  if (id < counters.size() && counters[id].id == id) return &counters[id];
  for (const Counter& counter : counters) {
    if (counter.id == id) return &counter;
  }
  return nullptr;
}

uint32_t Catalog::add_device(std::string_view name) {
  uint32_t index = 0;
  while (index < devices.size() && devices[index] != name) ++index;
  if (index == devices.size()) devices.emplace_back(name);
  return index;
}

void Catalog::add_numbered_devices(std::string_view prefix, size_t count) {
  for (size_t number = 0; number < count; ++number)
    add_device(std::string(prefix) + std::to_string(number));
}

bool Catalog::is_default(const Counter& counter) const {
  return defaults.empty() || std::ranges::count(defaults, counter.name) != 0;
}

std::string_view short_name_of(std::string_view pmu) {
  constexpr std::string_view kPrefix = "weave_";
  return pmu.substr(pmu.starts_with(kPrefix) ? kPrefix.size() : 0);
}

std::string pmu_safe_name(std::string_view name) {
  constexpr size_t kLongestName = 63;  // The module's ABI has room for no more.
  std::string safe;
  for (const unsigned char c : name) safe += isalnum(c) != 0 ? static_cast<char>(tolower(c)) : '_';
  if (safe.size() <= kLongestName) return safe;
  // Long names often differ only at their ends, so a hash keeps the shortened ones apart.
  const std::string hash = std::to_string(stable_id(name));
  return safe.substr(0, kLongestName - hash.size()) + hash;
}

// The hash is 32-bit FNV-1a.
uint32_t stable_id(std::string_view name) {
  constexpr uint32_t kOffsetBasis = 2166136261, kPrime = 16777619;
  uint32_t hash = kOffsetBasis;
  for (const unsigned char c : name) hash = (hash ^ c) * kPrime;
  return hash | 1U << 31;
}

}  // namespace weave::catalog
