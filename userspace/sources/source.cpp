#include "sources/source.h"

#include <algorithm>

namespace weave::sources {

Counter& Catalogue::add(std::string name, std::string unit, std::string meaning, Kind kind,
                        int8_t exponent) {
  Counter& counter = counters.emplace_back();
  counter.id = static_cast<uint32_t>(counters.size() - 1);
  counter.name = std::move(name);
  counter.unit = std::move(unit);
  counter.meaning = std::move(meaning);
  counter.kind = kind;
  counter.exponent = exponent;
  return counter;
}

const Counter* Catalogue::find(uint32_t id) const {
  if (id < counters.size() && counters[id].id == id) return &counters[id];
  const auto found = std::ranges::find(counters, id, &Counter::id);
  return found == counters.end() ? nullptr : &*found;
}

std::string pmu_safe_name(std::string_view name) {
  constexpr size_t kLongest = 63;
  std::string safe;
  for (const unsigned char c : name) safe += isalnum(c) != 0 ? static_cast<char>(tolower(c)) : '_';
  if (safe.size() <= kLongest) return safe;
  const std::string tail = std::to_string(stable_id(name));
  return safe.substr(0, kLongest - tail.size()) + tail;
}

uint32_t stable_id(std::string_view name) {
  uint32_t hash = 2166136261;  // FNV-1a
  for (const unsigned char c : name) hash = (hash ^ c) * 16777619;
  return hash | 1U << 31;
}

std::string_view short_name_of(std::string_view pmu) {
  constexpr std::string_view kPrefix = "weave_";
  return pmu.substr(pmu.starts_with(kPrefix) ? kPrefix.size() : 0);
}

}  // namespace weave::sources
