// Builds the `perf record` command that samples physical addresses.
#pragma once

#include <functional>

#include "session/perf_options.h"

namespace weave::session {

struct MemoryEvents {
  Words arguments;
  std::string meaning;
};

// The best events of the machine whose PMUs are in `pmu_folder`, and for which works(arguments).
MemoryEvents choose_memory_events(const std::string& pmu_folder, bool has_rate,
                                  const std::function<bool(const Words&)>& works);

// `perf record` with data and physical addresses, then these.
Words mem_record_command(const Words& events, const Words& arguments);

}  // namespace weave::session
