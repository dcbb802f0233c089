// One GPU's hardware counters, for `serve` and for counting from inside a program.
// Its functions throw std::runtime_error.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "adapters/rocm/agents.h"

namespace weave::rocm {

using Place = std::array<size_t, 4>;  // XCC, shader engine, array and workgroup processor.

struct SdkCounter {
  rocprofiler_counter_id_t id{};
  std::string block, description;
  bool is_gauge = false;     // A constant or a ratio, since counting began; in thousandths.
  bool needs_queue = false;  // It counts only on queues that have counting turned on.
  Place sizes = {1, 1, 1, 1};
  std::array<std::optional<rocprofiler_counter_dimension_id_t>, 4> dimensions;
  size_t instances = 1;
};

class DeviceCounting {
 public:
  // Only inside a tool's initialize().
  explicit DeviceCounting(const Agent& agent);
  DeviceCounting(const DeviceCounting&) = delete;
  DeviceCounting& operator=(const DeviceCounting&) = delete;

  const Agent& agent() const { return agent_; }
  // By their names in lower case.
  const std::map<std::string, SdkCounter>& counters();
  // Also by the name that AMD's module has for a CDNA counter. Null if there is none.
  const SdkCounter* find(const std::string& name);

  // From now on, just these. With none, other profilers can have the GPU.
  void count(const std::set<const SdkCounter*>& wanted);
  void stop() noexcept;

  void sample();
  // As of the last sample: of one place, or of the whole GPU. Totals go on across count().
  std::optional<uint64_t> value(const SdkCounter& counter, std::optional<Place> place) const;

 private:
  struct Instance {
    Place place;
    double last = 0;
    long double total = 0;
  };

  void check_power_level() const;

  Agent agent_;
  rocprofiler_context_id_t context_{};
  std::optional<rocprofiler_counter_config_id_t> config_;
  std::map<std::string, SdkCounter> counters_;
  std::set<const SdkCounter*> counted_;
  std::vector<rocprofiler_counter_record_t> records_;
  std::map<uint64_t, std::map<uint64_t, Instance>> instances_;  // By counter, then by record id.
};

}  // namespace weave::rocm
