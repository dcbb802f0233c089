#include "counters/source_set.h"

#include <chrono>

#include "base/error.h"
#include "base/glob.h"
#include "counters/source_list.h"

namespace weave::counters {
namespace {

using catalog::CounterPattern;

// How often we drain the buffer of a device that samples itself.
constexpr std::chrono::milliseconds kDrainInterval(50);

bool has_counter_for(const catalog::Catalog& catalog, const CounterPattern& pattern) {
  for (const catalog::Counter& counter : catalog.counters) {
    if (pattern.matches_counter(catalog.pmu, counter.name)) return true;
  }
  return false;
}

bool is_listed(const std::vector<std::string>& device_globs, std::string_view instance) {
  for (const std::string& glob : device_globs) {
    if (matches_glob(glob, instance)) return true;
  }
  return device_globs.empty();
}

void open_source(const SourceEntry& entry, const SamplingRequest& request) {
  OpenSource& open = request.result;
  open.name = entry.name;
  open.settings = entry.settings_from(request.settings);
  if (!open.settings.enabled) {
    open.note = open.settings.why_off;
    return;
  }
  try {
    open.source = entry.open(request);
  } catch (const Error& error) {
    open.note = error.what();
  }
  if (open.source && open.source->catalog().own_interval_ns != 0) {
    open.settings.interval = kDrainInterval;
    open.settings.own_rate = true;
  }
}

// A pattern narrows only the sources that have a counter for it. The others keep their defaults.
void apply_pattern(const CounterPattern& pattern, std::vector<OpenSource>& all) {
  bool is_used = false;
  for (OpenSource& open : all) {
    if (!open.source || !has_counter_for(open.source->catalog(), pattern)) continue;
    open.patterns.push_back(pattern);
    is_used = true;
  }
  if (is_used) return;
  OpenSource& absent = all.emplace_back();
  absent.name = pattern.text;
  absent.note = "no source here has such a counter; see 'perf weave list'";
}

}  // namespace

OpenSource::OpenSource() = default;
OpenSource::OpenSource(OpenSource&& other) noexcept = default;
OpenSource& OpenSource::operator=(OpenSource&& other) noexcept = default;
OpenSource::~OpenSource() = default;

// A counter is wanted if a pattern matches it, or if there are no patterns and it is a default.
// The settings' list of devices then narrows that, unless the pattern names a device itself.
bool OpenSource::wants(const catalog::Counter& counter, std::string_view instance) const {
  const catalog::Catalog& catalog = source->catalog();
  const bool is_device_listed = is_listed(settings.devices, instance);
  if (patterns.empty()) return is_device_listed && catalog.is_default(counter);
  for (const CounterPattern& pattern : patterns) {
    if (pattern.matches_counter(catalog.pmu, counter.name) && pattern.matches_device(instance) &&
        (is_device_listed || pattern.device != "*"))
      return true;
  }
  return false;
}

void OpenSource::select_wanted() const {
  const catalog::Catalog& catalog = source->catalog();
  std::vector<sources::CounterRef> wanted;
  for (uint32_t device = 0; device < catalog.devices.size(); ++device) {
    for (const catalog::Counter& counter : catalog.counters) {
      if (counter.exists_on(device) && wants(counter, catalog.devices[device]))
        wanted.push_back({.id = counter.id, .device = device});
    }
  }
  source->select(wanted);
}

void check_counters(const config::Settings& settings) {
  for (const std::string& text : settings.counters) static_cast<void>(CounterPattern(text));
}

std::vector<OpenSource> open_sources(const config::Settings& settings,
                                     const std::vector<uint32_t>& job,
                                     const sources::OnWakeup& on_wakeup) {
  check_counters(settings);
  std::vector<OpenSource> all;
  for (const SourceEntry& entry : all_sources()) {
    if (entry.is_relevant != nullptr && !entry.is_relevant()) continue;
    open_source(
        entry,
        {.settings = settings, .job = job, .on_wakeup = on_wakeup, .result = all.emplace_back()});
  }
  for (const std::string& text : settings.counters) apply_pattern(CounterPattern(text), all);
  return all;
}

}  // namespace weave::counters
