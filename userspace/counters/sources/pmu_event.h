// Counts the events of any kernel PMU that sysfs describes, through libperf.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct perf_evsel;

namespace weave::sources {

// A folder of /sys/bus/event_source/devices.
struct Pmu {
  // Returns the PMUs whose names match the glob. `root` goes before /sys, for tests.
  static std::vector<Pmu> matching(const std::string& glob, const std::string& root = "");

  // Returns the CPUs on which to open its events: those that it lists, or else all online CPUs.
  std::vector<int> cpus() const;
  bool has_event(const std::string& event) const;

  std::string name, folder, root;
};

// Most names in `perf list` come from perf's own tables, which we do not have.
inline constexpr const char* kOnlySysfsNames =
    "For a name from perf's own tables, give the PMU/TERMS/ that 'perf list --details' shows";

// An event, encoded for perf_event_open().
struct PmuEvent {
  // `terms` are written as for perf, such as "event=0x1f,umask=0x7fe" or "energy-pkg". Throws
  // Error.
  PmuEvent(const Pmu& pmu, std::string_view terms);

  bool operator==(const PmuEvent&) const = default;

  uint32_t type = 0;
  std::array<uint64_t, 3> config{};  // config, config1 and config2.
  double scale = 1;                  // sysfs gives a scale and a unit for some named events.
  std::string unit;
};

// Estimates what an event would have counted if the kernel had never multiplexed it out.
//
// perf scales the whole count by the ratio of time enabled to time running. That estimate can fall
// from one reading to the next when the event's rate changes, and a running total must not. So we
// scale each increase separately, by the times since the previous reading. While the event is not
// running, we assume that it keeps its last rate.
class Extrapolator {
 public:
  // Takes the kernel's count, time enabled and time running, and returns the estimate. It returns
  // nothing once the event has not run for a second.
  std::optional<long double> add(uint64_t count, uint64_t enabled_ns, uint64_t running_ns);

 private:
  // These three are from the last reading before which the event had run.
  uint64_t count_ = 0, enabled_ns_ = 0, running_ns_ = 0;
  long double total_ = 0;     // The estimate at that reading.
  long double rate_ = 0;      // Counts per ns, just before that reading.
  long double reported_ = 0;  // The highest estimate that we have returned.
};

// An event that is open on one CPU.
class PmuCounter {
 public:
  // Throws Error, with the remedy. `name` is used in that message.
  PmuCounter(const PmuEvent& event, int cpu, const std::string& name);
  PmuCounter(const PmuCounter&) = delete;
  PmuCounter& operator=(const PmuCounter&) = delete;
  ~PmuCounter();

  // Returns the extrapolated count, or nothing for a gap.
  std::optional<long double> read();

 private:
  PmuCounter() = default;

  perf_evsel* evsel_ = nullptr;
  Extrapolator extrapolator_;
};

// Maps each online CPU to its socket. The sockets are numbered from 0, without holes.
std::map<int, unsigned> sockets_of_cpus(const std::string& root);
size_t count_sockets(const std::string& root);

// Expands a list in the kernel's syntax, such as "0-3,8". sysfs lists both CPUs and bits this way.
std::vector<int> parse_number_list(std::string_view text);

}  // namespace weave::sources
