#include "sources/counter_pattern.h"

#include <fnmatch.h>

#include "base/error.h"
#include "base/words.h"
#include "sources/host.h"

namespace weave::sources {
namespace {

// PAPI clips the last letter of each name, so any start that fits one counter will do.
std::string network_counter(std::string_view whole, std::string_view direction,
                            std::string_view word) {
  const std::string start = fmt::format("{}_{}", direction, word == "colls" ? "coll" : word);
  Words fits;
  for (const Counter& counter : network_catalogue().counters) {
    if (counter.name.starts_with(start)) fits.push_back(counter.name);
  }
  if (fits.size() == 1) return fits[0];
  throw Error("'{}' names no network counter; 'perf weave list net' shows them", whole);
}

}  // namespace

bool matches_glob(const std::string& glob, std::string_view text) {
  return glob == "*" || glob == text || fnmatch(glob.c_str(), std::string(text).c_str(), 0) == 0;
}

CounterPattern::CounterPattern(std::string_view whole) : text(whole) {
  constexpr std::string_view kPapi = "net:::";
  std::string_view rest = whole;
  if (rest.starts_with(kPapi)) {
    rest.remove_prefix(kPapi.size());
    const auto take_last = [&] {
      const size_t colon = rest.rfind(':');
      const std::string_view last = rest.substr(colon + 1);
      rest = rest.substr(0, colon == std::string_view::npos ? 0 : colon);
      return last;
    };
    const std::string_view word = take_last();
    name = network_counter(whole, take_last(), word);
    source = "net";
    if (!rest.empty()) device = rest;
    return;
  }
  std::string_view counter = take_until(rest, '@');
  if (!rest.empty()) device = rest;
  if (counter.find('/') != std::string_view::npos) source = take_until(counter, '/');
  if (counter.ends_with('/')) counter.remove_suffix(1);  // As perf writes it.
  if (!counter.empty()) name = counter;
}

bool CounterPattern::matches_source(std::string_view pmu) const {
  return matches_glob(source, pmu) || matches_glob(source, short_name_of(pmu));
}

// A bare word may also be a source's name.
bool CounterPattern::matches_counter(std::string_view pmu, std::string_view counter) const {
  return matches_source(pmu) && (matches_glob(name, counter) ||
                                 (source == "*" && (name == pmu || name == short_name_of(pmu))));
}

bool CounterPattern::matches_device(std::string_view instance) const {
  return matches_glob(device, instance);
}

}  // namespace weave::sources
