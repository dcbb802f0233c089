// Opens the sources that the settings ask for.
#pragma once

#include <functional>

#include "config/settings.h"
#include "sources/counter_pattern.h"
#include "sources/processes.h"

namespace weave::session {

struct OpenSource {
  std::string name;                         // As people name it.
  std::unique_ptr<sources::Source> source;  // Null if absent.
  std::string note;                         // Why it is absent, or what it lacks.
  config::SourceSettings settings;
  std::vector<sources::CounterPattern> patterns;  // Empty for all of its counters.
  std::map<uint32_t, std::string> aliases;        // By pid.

  bool wants(const sources::Counter& counter, std::string_view instance) const;
  // Tells a source with fixed devices what to count. May throw Error.
  void select_wanted() const;
};

using MakeSource = std::function<std::unique_ptr<sources::Source>()>;

// Throws Error for a malformed name of a counter.
void check_counters(const config::Settings& settings);

// One for each kind of source, present or not.
std::vector<OpenSource> open_sources(const config::Settings& settings,
                                     const std::vector<uint32_t>& job,
                                     const sources::OnWakeup& on_wakeup = {});

}  // namespace weave::session
