// Opens the sources of source_list.h for `record`, `stat` and `list`, and decides which of their
// counters the settings ask for.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/counter_pattern.h"
#include "config/settings.h"
#include "counters/sources/processes.h"
#include "counters/sources/source.h"

namespace weave::counters {

// The outcome of opening one source, with what the user wants from it.
struct OpenSource {
  // These are defined out of line, because every file that holds one would compile them again.
  OpenSource();
  OpenSource(OpenSource&& other) noexcept;
  OpenSource& operator=(OpenSource&& other) noexcept;
  ~OpenSource();

  // Whether the user wants this counter of the device that is named `instance`.
  bool wants(const catalog::Counter& counter, std::string_view instance) const;
  // Tells a source with fixed devices to count what is wanted. May throw Error.
  void select_wanted() const;

  std::string name;                         // Users know the source by this name.
  std::unique_ptr<sources::Source> source;  // This is null if the source is absent.
  std::string note;                         // Why the source is absent, or what it lacks.
  config::SourceSettings settings;
  // The user's patterns that match a counter of this source. Empty means its default counters.
  std::vector<catalog::CounterPattern> patterns;
  std::map<uint32_t, std::string> aliases;  // The user's names for processes, by pid.
};

// Throws Error if the settings name a counter in a malformed way.
void check_counters(const config::Settings& settings);

// Returns an element for each source, whether it is present or not. An absent source is also added
// for each pattern that matches no counter, so that the user hears of it.
std::vector<OpenSource> open_sources(const config::Settings& settings,
                                     const std::vector<uint32_t>& job,
                                     const sources::OnWakeup& on_wakeup = {});

}  // namespace weave::counters
