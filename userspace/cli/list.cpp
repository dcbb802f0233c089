#include <nlohmann/json.hpp>

#include "cli/verbs.h"
#include "export/table.h"
#include "session/source_set.h"

namespace weave::cli {
namespace {

using sources::CounterPattern;

struct Entry {
  std::string source, name;
  Words devices;
  std::string unit, kind, meaning;
  std::string availability;
  bool available;
};

// A plain word may also stand anywhere in a name.
bool is_chosen(const std::vector<CounterPattern>& patterns, const std::string& pmu,
               const std::string& name, std::optional<std::string_view> device) {
  return patterns.empty() || std::ranges::any_of(patterns, [&](const CounterPattern& pattern) {
           const bool within = pattern.matches_source(pmu) &&
                               name.find(pattern.name) != std::string::npos &&
                               !pattern.text.starts_with("net:::");
           return (within || pattern.matches_counter(pmu, name)) &&
                  (device ? pattern.matches_device(*device) : pattern.device == "*");
         });
}

// Takes a reading, so that "available" is known and not guessed.
void add_counters(const session::OpenSource& open, const std::vector<CounterPattern>& patterns,
                  std::vector<Entry>& entries) {
  const sources::Catalogue& catalogue = open.source->catalogue();
  std::vector<sources::Reading> readings;
  std::string problem = "cannot be read here";
  try {
    open.select_wanted();
    open.source->read(readings);
  } catch (const Error& error) {
    problem = error.what();
  }
  if (!open.note.empty()) problem = open.note;
  if (!catalogue.devices.empty() && !open.source->caveat().empty() &&
      is_chosen(patterns, catalogue.pmu, "", std::nullopt))
    entries.push_back({open.name, "", {}, "", "", "", open.source->caveat(), false});
  std::map<uint32_t, Words> devices;
  for (const sources::Reading& reading : readings) {
    const std::string name(catalogue.per_process       ? "each process"
                           : catalogue.devices.empty() ? reading.instance
                                                       : catalogue.devices[reading.of.device]);
    if (reading.value && std::ranges::count(devices[reading.of.id], name) == 0)
      devices[reading.of.id].push_back(name);
  }
  for (const sources::Counter& counter : catalogue.counters) {
    Words& own = devices[counter.id];
    // The hardware cannot count all of a GPU's counters at once, so only the defaults are tried.
    const bool is_tried =
        catalogue.defaults.empty() || std::ranges::count(catalogue.defaults, counter.name) != 0;
    for (const uint32_t device :
         is_tried || readings.empty() ? std::vector<uint32_t>() : counter.devices)
      own.push_back(catalogue.devices[device]);
    const bool available = !own.empty();
    std::erase_if(own, [&](const std::string& device) {
      return !is_chosen(patterns, catalogue.pmu, counter.name, device);
    });
    if (own.empty() && !is_chosen(patterns, catalogue.pmu, counter.name, std::nullopt)) continue;
    const bool served = access(fmt::format("/sys/bus/event_source/devices/{}/events/{}",
                                           catalogue.pmu, counter.name)
                                   .c_str(),
                               F_OK) == 0;
    entries.push_back({open.name, counter.name, own, counter.unit,
                       counter.kind == sources::Kind::kGauge ? "gauge" : "counter", counter.meaning,
                       !available ? "no: " + problem
                       : served   ? "yes, also as a PMU"
                                  : "yes",
                       available});
  }
}

std::string to_json(const std::vector<Entry>& entries) {
  using Json = nlohmann::ordered_json;
  Json all = {{"version", 1},
              {"warnings", Json::array()},
              {"counters", Json::array()},
              {"absent", Json::array()}};
  for (const Entry& e : entries) {
    if (e.name.empty()) {
      all["absent"].push_back({{"stream", e.source}, {"cause", e.availability}});
      continue;
    }
    all["counters"].push_back({{"source", e.source},
                               {"name", e.name},
                               {"devices", e.devices},
                               {"unit", e.unit},
                               {"kind", e.kind},
                               {"meaning", e.meaning},
                               {"available", e.available},
                               {"availability", e.availability}});
  }
  return all.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::string to_text(const std::vector<Entry>& entries) {
  using output::Table;
  Table table({{"counter", Table::kText},
               {"devices", Table::kText},
               {"unit", Table::kText},
               {"available", Table::kText},
               {"meaning", Table::kProse}});
  std::string absent;
  for (const Entry& e : entries) {
    if (e.name.empty()) {
      absent += fmt::format("  {}: {}\n", e.source, e.availability);
    } else {
      table.add({e.source + "/" + e.name, join(e.devices, " "), e.unit, e.availability, e.meaning});
    }
  }
  const bool any = std::ranges::any_of(entries, [](const Entry& e) { return !e.name.empty(); });
  return (any ? table.render(SIZE_MAX) : "") + absent;
}

}  // namespace

int list(const ListOptions& options) {
  const std::vector<CounterPattern> patterns(options.patterns.begin(), options.patterns.end());
  std::vector<Entry> entries;
  for (const session::OpenSource& open :
       session::open_sources({}, {static_cast<uint32_t>(getpid())})) {
    if (open.source) {
      add_counters(open, patterns, entries);
    } else if (is_chosen(patterns, open.name, "", std::nullopt)) {
      entries.push_back({open.name, "", {}, "", "", "", open.note, false});
    }
  }
  if (entries.empty()) throw Error("no counter matches {}", join(options.patterns, " or "));
  print(options.json ? to_json(entries) : to_text(entries), {});
  return 0;
}

}  // namespace weave::cli
