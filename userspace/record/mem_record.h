// Builds the `perf record` command that samples physical addresses, for `perf weave mem record`.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "record/perf_options.h"

namespace weave::record {

struct MemoryEvents {
  std::vector<std::string> arguments;  // For `perf record`.
  std::string description;             // Tells the user what one sample stands for.
};

// What came of a short recording with some events.
enum class Trial { kRefused, kNoAddresses, kWorks };
using TryEvents = std::function<Trial(const std::vector<std::string>& arguments)>;

// Chooses the best events that the PMUs in `pmu_folder` offer and whose trial works, and page
// faults if there are none. `has_rate` says that the user gave -c or -F.
MemoryEvents choose_memory_events(const std::string& pmu_folder, bool has_rate,
                                  const TryEvents& try_events);

// Returns a `perf record` command that saves physical addresses. `events` and `arguments` end it.
std::vector<std::string> mem_record_command(const std::vector<std::string>& events,
                                            const std::vector<std::string>& arguments);

}  // namespace weave::record
