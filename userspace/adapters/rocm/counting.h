// Reads one GPU's hardware counters through rocprofiler-sdk's device counting service. The ROCm
// counter source uses it from outside the program, and the ROCm adapter from inside. Its functions
// throw std::runtime_error.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "adapters/rocm/agents.h"

namespace weave::rocm {

// A counter has an instance in each copy of its hardware block. A Place locates one of them by four
// indexes: the XCC, the shader engine, the shader array and the workgroup processor.
using Place = std::array<size_t, 4>;

// What the SDK says about one counter.
struct SdkCounter {
  rocprofiler_counter_id_t id{};
  std::string block, description;
  // Whether it is a constant, or a ratio over the time since counting began, and not a total.
  bool is_gauge = false;
  // Whether it counts only the work of those queues on which counting has been enabled.
  bool needs_queue = false;
  // For each index of a Place: how many values it takes, and the SDK's id for that dimension.
  Place sizes = {1, 1, 1, 1};
  std::array<std::optional<rocprofiler_counter_dimension_id_t>, 4> dimensions;
  size_t instances = 1;
};

class DeviceCounting {
 public:
  // The SDK allows this only during a tool's initialize().
  explicit DeviceCounting(const Agent& agent);
  DeviceCounting(const DeviceCounting&) = delete;
  DeviceCounting& operator=(const DeviceCounting&) = delete;

  const Agent& agent() const { return agent_; }
  // Returns all of the GPU's counters, by their names in lower case.
  const std::map<std::string, SdkCounter>& counters();
  // Returns null if there is no such counter. A CDNA counter is also found by the name of its
  // nearest RDNA equivalent, since those are the names that AMD's module uses.
  const SdkCounter* find(const std::string& name);

  // Counts exactly these from now on. An empty set frees the GPU for other profilers.
  void count(const std::set<const SdkCounter*>& wanted);
  void stop() noexcept;

  // Reads the counters from the hardware.
  void sample();
  // Returns a counter's value at the last sample, for one place or else for the whole GPU. A
  // gauge's value is in thousandths. A total carries on across calls of count().
  std::optional<uint64_t> value(const SdkCounter& counter, std::optional<Place> place) const;

 private:
  struct Instance {
    Place place;
    double last = 0;        // What the hardware gave at the last sample.
    long double total = 0;  // The sum of all increases, which survives a reset of the hardware.
  };

  void check_power_level() const;
  size_t read_records();
  void accumulate(const rocprofiler_counter_record_t& record);

  Agent agent_;
  rocprofiler_context_id_t context_{};
  std::optional<rocprofiler_counter_config_id_t> config_;
  std::map<std::string, SdkCounter> counters_;
  std::set<const SdkCounter*> counted_;
  std::vector<rocprofiler_counter_record_t> records_;
  std::map<uint64_t, std::map<uint64_t, Instance>> instances_;  // By counter, then by record id.
};

}  // namespace weave::rocm
