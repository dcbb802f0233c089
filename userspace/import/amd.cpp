#include "import/amd.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/glob.h"
#include "import/importer.h"

namespace weave::importers {

std::string pci_address_of(uint64_t domain, uint64_t location) {
  if (location == 0) return "";
  const uint64_t bus = location >> 8, device = location >> 3 & 31, function = location & 7;
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

// The hardware's own counters are in capitals, and count events. Most derived ones are in mixed
// case, and divide by a number of cycles or waves.
bool is_amd_total(std::string_view counter) {
  const auto matches_any = [name = std::string(counter)](auto... globs) {
    return (matches_glob(globs, name) || ...);
  };
  if (matches_any("*_sum", "FetchSize", "WriteSize", "Wavefronts", "MfmaFlops*", "MemWrites*"))
    return true;
  return counter.find_first_of("abcdefghijklmnopqrstuvwxyz") == std::string_view::npos &&
         !matches_any("*_UTIL", "*_UTILIZATION", "*_PERCENT", "*_RATE", "*_PER_*", "*_NUM",
                      "MAX_WAVE_SIZE");
}

void DispatchCounters::add(std::string_view counter, double value) {
  Values& values = by_counter_[std::string(counter)];
  values = {values.sum + value, std::max(values.largest, value), values.count + 1};
}

void DispatchCounters::flush(const timeline::GpuEvent& dispatch, Importer& importer) {
  for (const auto& [counter, values] : by_counter_) {
    double value = is_amd_total(counter) ? values.sum : values.sum / values.count;
    // Each chiplet has a GRBM block, and they all count the same cycles.
    if (counter.starts_with("GRBM_")) value = values.largest;
    importer.add_counter_value(counter, dispatch, value);
  }
  by_counter_.clear();
}

}  // namespace weave::importers
