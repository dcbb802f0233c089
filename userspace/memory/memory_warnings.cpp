#include "memory/memory_warnings.h"

#include <fmt/core.h>

#include "memory/memory_map.h"

namespace weave::memory {
namespace {

bool mixes_latency_and_plain_sampling(const MemoryReport& report) {
  bool by_latency = false;
  bool plain = false;
  for (const MemoryEvent& event : report.events) {
    if (event.samples > 0) (event.by_latency ? by_latency : plain) = true;
  }
  return by_latency && plain;
}

}  // namespace

void add_memory_warnings(MemoryReport& report, UnplacedSamples unplaced) {
  Warnings& warnings = report.warnings;
  if (unplaced.outside_the_map > 0) {
    warnings.push_back(
        fmt::format("{} samples have an address outside the map in {}, and count as N/A. Is it "
                    "the recorded machine's?",
                    unplaced.outside_the_map, report.map_source));
  }
  if (unplaced.of_other_events > 0) {
    warnings.push_back(
        fmt::format("{} samples are of events without physical addresses, and are left out",
                    unplaced.of_other_events));
  }
  if (mixes_latency_and_plain_sampling(report)) {
    warnings.emplace_back(
        "this file mixes load-latency sampling, which picks only slow loads, with plain "
        "sampling. Their tables describe different populations: do not add or compare them.");
  }
  for (const MemoryEvent& event : report.events) {
    const bool has_no_type = event.types.size() == 1 && event.types[0].type == kNoType;
    if (has_no_type && unplaced.outside_the_map == 0) {
      warnings.push_back(
          fmt::format("no sample of {} has a physical address. Use a precise load or store "
                      "event, or minor-faults.",
                      event.name));
    }
  }
}

}  // namespace weave::memory
