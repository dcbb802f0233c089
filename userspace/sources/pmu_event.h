// Counting the events of any PMU that sysfs describes, through libperf.
#pragma once

#include <array>
#include <memory>

#include "base/words.h"

struct perf_evsel;

namespace weave::sources {

struct Pmu {
  // Those whose name fits. `root` goes before /sys.
  static std::vector<Pmu> matching(const std::string& glob, const std::string& root = "");

  // On which it counts: its cpumask, or else every CPU.
  std::vector<int> cpus() const;
  bool has_event(const std::string& event) const;

  std::string name, folder, root;
};

struct PmuEvent {
  // From perf's terms, such as "event=0x1f,umask=0x7fe" or "energy-pkg". Throws Error.
  PmuEvent(const Pmu& pmu, std::string_view terms);

  auto operator<=>(const PmuEvent&) const = default;

  uint32_t type = 0;
  std::array<uint64_t, 3> config{};
  double scale = 1;  // With `unit`, from sysfs.
  std::string unit;
};

// Makes up for the time in which an event was multiplexed out, stretch by stretch: scaling the
// total instead would let it run backwards when the rate changes. While it is out, it is taken to
// keep its last rate.
class Extrapolator {
 public:
  // Nothing once the event has not run for a second.
  std::optional<long double> add(uint64_t value, uint64_t enabled, uint64_t running);

 private:
  uint64_t value_ = 0, enabled_ = 0, running_ = 0;
  long double total_ = 0, rate_ = 0, shown_ = 0;
};

class PmuCounter {
 public:
  // Throws Error, with the remedy.
  PmuCounter(const PmuEvent& event, int cpu, const std::string& name);

  std::optional<long double> read();

 private:
  std::unique_ptr<perf_evsel, void (*)(perf_evsel*)> evsel_;
  Extrapolator extrapolator_;
};

// From such as "0-3,8".
std::vector<int> parse_cpu_list(std::string_view text);

}  // namespace weave::sources
