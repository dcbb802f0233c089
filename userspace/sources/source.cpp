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

std::string_view short_name_of(std::string_view pmu) {
  constexpr std::string_view kPrefix = "weave_";
  return pmu.substr(pmu.starts_with(kPrefix) ? kPrefix.size() : 0);
}

}  // namespace weave::sources
