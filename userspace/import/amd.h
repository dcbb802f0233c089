// What rocprofv3's three formats have in common.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "timeline/events.h"

namespace weave::importers {

class Importer;

inline timeline::Emitter amd_emitter(uint32_t pid) { return {pid, timeline::StreamFamily::kAmd}; }

// An agent's PCI address, or an empty string if its location is 0.
std::string pci_address_of(uint64_t domain, uint64_t location);

// Such a copy is no GPU's work.
inline bool is_host_to_host(std::string_view copy) { return copy.ends_with("HOST_TO_HOST"); }

// Whether the counter's values add up over dispatches. Percentages, means and constants do not.
// The files do not say, so this goes by how AMD names its counters.
bool is_amd_total(std::string_view counter);

// Makes one value of those that a counter has for each instance of its hardware block.
class DispatchCounters {
 public:
  void add(std::string_view counter, double value);
  // Gives the values to the importer, and forgets them.
  void flush(const timeline::GpuEvent& dispatch, Importer& importer);

 private:
  struct Values {
    double sum = 0, largest = 0, count = 0;
  };

  std::map<std::string, Values> by_counter_;
};

}  // namespace weave::importers
