// `perf weave list` shows the counters that can be recorded on this machine.
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "base/strings.h"
#include "catalog/catalog.h"
#include "catalog/counter_pattern.h"
#include "cli/common_options.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "counters/source_set.h"
#include "report/json_value.h"
#include "report/text_table.h"

namespace weave::cli {
namespace {

using catalog::CounterPattern;
using report::Json;
using report::TextTable;

struct ListedCounter {
  std::string source, name;
  std::vector<std::string> devices;
  std::string unit, kind, meaning;
  bool available;
  std::string availability;  // "yes" or "no", with the details.
};

// A source that is absent, or that lacks some of its counters.
struct Absence {
  std::string source, cause;
};

struct Listing {
  std::vector<ListedCounter> counters;
  std::vector<Absence> absences;
};

// Whether the user's patterns select a counter. Here a pattern also matches any name that contains
// it, which it does not for `record`. With no `device`, only a pattern for all devices matches.
bool is_selected(const std::vector<CounterPattern>& patterns, const std::string& pmu,
                 const std::string& name, std::optional<std::string_view> device) {
  for (const CounterPattern& pattern : patterns) {
    const bool is_papi_name = pattern.text.starts_with("net:::");
    const bool is_part_of_name = !is_papi_name && pattern.matches_source(pmu) &&
                                 name.find(pattern.name) != std::string::npos;
    const bool matches_device = device ? pattern.matches_device(*device) : pattern.device == "*";
    if (matches_device && (is_part_of_name || pattern.matches_counter(pmu, name))) return true;
  }
  return patterns.empty();
}

bool is_source_selected(const std::vector<CounterPattern>& patterns, const std::string& source) {
  return is_selected(patterns, source, "", std::nullopt);
}

// What one reading of a source has shown.
struct TrialReading {
  bool has_readings = false;
  // The devices that gave a value, by the id of the counter.
  std::map<uint32_t, std::vector<std::string>> devices;
  std::string problem = "cannot be read here";  // What to say of a counter that gave none.
};

std::string device_name(const catalog::Catalog& catalog, const sources::Reading& reading) {
  if (catalog.per_process) return "each process";
  if (catalog.devices.empty()) return std::string(reading.instance);
  return catalog.devices[reading.of.device];
}

// A counter is listed as available only if it can really be read, so each source is read once.
TrialReading try_reading(const counters::OpenSource& open) {
  TrialReading trial;
  std::vector<sources::Reading> readings;
  try {
    open.select_wanted();
    open.source->read(readings);
  } catch (const Error& error) {
    trial.problem = error.what();
  }
  if (!open.note.empty()) trial.problem = open.note;
  trial.has_readings = !readings.empty();
  for (const sources::Reading& reading : readings) {
    if (!reading.value) continue;
    const std::string device = device_name(open.source->catalog(), reading);
    std::vector<std::string>& devices = trial.devices[reading.of.id];
    if (std::ranges::count(devices, device) == 0) devices.push_back(device);
  }
  return trial;
}

// A GPU cannot count all of its counters at once, so only its defaults were tried. If the source
// gave any readings, we trust the catalog on which devices have the other counters.
std::vector<std::string> devices_with(const catalog::Counter& counter,
                                      const catalog::Catalog& catalog, const TrialReading& trial) {
  std::vector<std::string> devices;
  if (const auto found = trial.devices.find(counter.id); found != trial.devices.end())
    devices = found->second;
  const bool was_tried =
      catalog.defaults.empty() || std::ranges::count(catalog.defaults, counter.name) != 0;
  if (!was_tried && trial.has_readings) {
    for (const uint32_t device : counter.devices) devices.push_back(catalog.devices[device]);
  }
  return devices;
}

// Whether `perf weave serve` is offering the counter to stock perf as an event of a PMU.
bool is_served(const std::string& pmu, const std::string& counter) {
  const std::string event = fmt::format("/sys/bus/event_source/devices/{}/events/{}", pmu, counter);
  return access(event.c_str(), F_OK) == 0;
}

void add_counters(const counters::OpenSource& open, const std::vector<CounterPattern>& patterns,
                  Listing& listing) {
  const catalog::Catalog& catalog = open.source->catalog();
  const TrialReading trial = try_reading(open);
  const std::string caveat = open.source->caveat();
  if (!catalog.devices.empty() && !caveat.empty() && is_source_selected(patterns, catalog.pmu))
    listing.absences.push_back({.source = open.name, .cause = caveat});

  for (const catalog::Counter& counter : catalog.counters) {
    std::vector<std::string> devices = devices_with(counter, catalog, trial);
    const bool available = !devices.empty();
    std::erase_if(devices, [&](const std::string& device) {
      return !is_selected(patterns, catalog.pmu, counter.name, device);
    });
    if (devices.empty() && !is_selected(patterns, catalog.pmu, counter.name, std::nullopt))
      continue;
    std::string availability = available ? "yes" : "no: " + trial.problem;
    if (available && is_served(catalog.pmu, counter.name)) availability += ", also as a PMU";
    listing.counters.push_back({.source = open.name,
                                .name = counter.name,
                                .devices = std::move(devices),
                                .unit = counter.unit,
                                .kind = counter.kind == catalog::Kind::kGauge ? "gauge" : "counter",
                                .meaning = counter.meaning,
                                .available = available,
                                .availability = std::move(availability)});
  }
}

Listing make_listing(const std::vector<CounterPattern>& patterns) {
  // The source of per-process counters needs a process to read, so we give it our own.
  const std::vector<uint32_t> job = {static_cast<uint32_t>(getpid())};
  Listing listing;
  for (const counters::OpenSource& open : counters::open_sources(/*settings=*/{}, job)) {
    if (open.source) {
      add_counters(open, patterns, listing);
    } else if (is_source_selected(patterns, open.name)) {
      listing.absences.push_back({.source = open.name, .cause = open.note});
    }
  }
  return listing;
}

std::string to_json(const Listing& listing) {
  const auto counter_to_json = [](const ListedCounter& counter) {
    return Json::object({{"source", counter.source},
                         {"name", counter.name},
                         {"devices", counter.devices},
                         {"unit", counter.unit},
                         {"kind", counter.kind},
                         {"meaning", counter.meaning},
                         {"available", counter.available},
                         {"availability", counter.availability}});
  };
  const auto absence_to_json = [](const Absence& absence) {
    return Json::object({{"stream", absence.source}, {"cause", absence.cause}});
  };
  const Json document =
      Json::object({{"version", 1},
                    {"warnings", Json::array()},
                    {"counters", Json::array_of(listing.counters, counter_to_json)},
                    {"absent", Json::array_of(listing.absences, absence_to_json)}});
  return document.indented() + "\n";
}

std::string to_text(const Listing& listing) {
  TextTable table({{"counter", TextTable::kText},
                   {"devices", TextTable::kText},
                   {"unit", TextTable::kText},
                   {"available", TextTable::kText},
                   {"meaning", TextTable::kProse}});
  for (const ListedCounter& counter : listing.counters) {
    table.add({counter.source + "/" + counter.name, join(counter.devices, " "), counter.unit,
               counter.availability, counter.meaning});
  }
  std::string text = listing.counters.empty() ? "" : table.render(/*width=*/SIZE_MAX);
  for (const Absence& absence : listing.absences)
    text += fmt::format("  {}: {}\n", absence.source, absence.cause);
  return text;
}

class ListVerb final : public Verb {
 public:
  void declare_options(OptionList& options) override {
    options.add("PATTERN", patterns_, "[SOURCE/]NAME[@DEVICE] with globs, or a word to look for");
    add_json_flag(options, json_);
  }

  int run() override {
    const std::vector<CounterPattern> patterns(patterns_.begin(), patterns_.end());
    const Listing listing = make_listing(patterns);
    if (listing.counters.empty() && listing.absences.empty())
      throw Error("no counter matches {}", join(patterns_, " or "));
    print(json_ ? to_json(listing) : to_text(listing));
    return 0;
  }

 private:
  std::vector<std::string> patterns_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Verb> make_list_verb() { return std::make_unique<ListVerb>(); }

}  // namespace weave::cli
