#include "catalog/counter_pattern.h"

#include "base/error.h"
#include "base/glob.h"
#include "base/strings.h"
#include "catalog/network.h"

namespace weave::catalog {
namespace {

constexpr std::string_view kPapiPrefix = "net:::";

// Removes the last field, and the colon before it, and returns the field.
std::string_view take_last_field(std::string_view& text) {
  const size_t colon = text.rfind(':');
  const std::string_view field = text.substr(colon + 1);
  text = text.substr(0, colon == std::string_view::npos ? 0 : colon);
  return field;
}

// PAPI cuts the last letter off its names, as in "droppe", so we accept any beginning of a name
// that fits exactly one counter.
std::string network_counter(std::string_view pattern, std::string_view direction,
                            std::string_view statistic) {
  const std::string start =
      fmt::format("{}_{}", direction, statistic == "colls" ? "coll" : statistic);
  std::string name;
  int matches = 0;
  for (const Counter& counter : network_catalog().counters) {
    if (!counter.name.starts_with(start)) continue;
    name = counter.name;
    ++matches;
  }
  if (matches == 1) return name;
  throw Error("'{}' names no network counter; 'perf weave list net' shows them", pattern);
}

}  // namespace

CounterPattern::CounterPattern(std::string_view pattern) : text(pattern) {
  std::string_view rest = pattern;
  if (rest.starts_with(kPapiPrefix)) {
    // The fields are taken from the end, because an interface's name may hold colons too.
    rest.remove_prefix(kPapiPrefix.size());
    const std::string_view statistic = take_last_field(rest);
    const std::string_view direction = take_last_field(rest);
    name = network_counter(pattern, direction, statistic);
    source = "net";
    if (!rest.empty()) device = rest;
    return;
  }
  std::string_view counter = take_until(rest, '@');
  if (!rest.empty()) device = rest;
  if (counter.find('/') != std::string_view::npos) source = take_until(counter, '/');
  if (counter.ends_with('/')) counter.remove_suffix(1);  // perf writes an event as PMU/NAME/.
  if (!counter.empty()) name = counter;
}

bool CounterPattern::matches_source(std::string_view pmu) const {
  return matches_glob(source, pmu) || matches_glob(source, short_name_of(pmu));
}

bool CounterPattern::matches_counter(std::string_view pmu, std::string_view counter) const {
  const bool names_source = source == "*" && (name == pmu || name == short_name_of(pmu));
  return names_source || (matches_source(pmu) && matches_glob(name, counter));
}

bool CounterPattern::matches_device(std::string_view instance) const {
  return matches_glob(device, instance);
}

}  // namespace weave::catalog
