// The settings of `perf weave record`, which come from a configuration file and from flags.
// settings.proto lists what a user can write, and example.pbtxt explains it.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/strings.h"

namespace weave::config {

using std::chrono::nanoseconds;

// The settings of one source of counters.
struct SourceSettings {
  bool enabled = true;
  nanoseconds interval = std::chrono::milliseconds(10);
  // Whether the user chose the interval. If not, a source may pick one that suits it better.
  bool own_rate = false;
  const char* why_off = "turned off";  // What the user is told if the source is not enabled.
  std::vector<std::string> devices;    // Globs that select devices. An empty list selects all.
};

// Which adapters are loaded into the job, and what they trace beyond their defaults.
struct AdapterSettings {
  bool cuda = true, rocm = true, opencl = true;
  bool all_calls = false;
  bool hsa = false;
};

// What a flight recorder keeps, and when it writes a dump. Each trigger is off if it is 0.
struct FlightSettings {
  nanoseconds last{};  // With 0, there is no flight recorder, and everything goes to the file.
  nanoseconds on_stall{};
  double on_slow_step = 0;  // In medians.
  std::string step;         // A glob for the range or mark that begins each step.
  uint32_t max_dumps = 10;
};

struct Settings {
  std::string output = "perf.data";
  std::string output_dir;  // The folder to create. `output` already starts with it.
  std::string user;
  nanoseconds delay{}, duration{};
  uint64_t max_size = 0;
  bool paused = false;
  FlightSettings flight;
  std::vector<std::string> perf_arguments;

  std::string transport = "auto";
  std::string call_graph = "auto";
  uint64_t stack_bytes = 0;  // With 0, the recorder chooses this and the next.
  uint64_t ring_bytes = 0;
  bool cgroup = true;            // Whether the job may be put in a cgroup of its own.
  unsigned cpu_frequency = 249;  // In Hz. With 0, no CPU samples are taken.
  bool scheduling = true;
  bool python = true;
  bool gpu_tracing = true;
  AdapterSettings adapters;
  bool user_events = true;  // Whether to record weave.h's events. This is not the transport.

  SourceSettings network, ethtool, rdma, disk, system, process, gpu, uncore;
  bool gpu_hardware_counters = true;  // Without them, `gpu` has only load, power and the like.
  std::vector<std::string> counters, gpu_metrics, uncore_events;
  std::vector<uint32_t> sampler_cpus;
  // The alias of each process that the user has listed, by pid. Pid 0 stands for the command.
  std::map<uint32_t, std::string> processes;
  uint32_t process_depth = UINT32_MAX;  // How many generations of descendants are followed.
  bool bpf = true;
};

// Gives one setting a value.
struct Assignment {
  std::string path;    // The setting's full name, such as "disk.devices".
  std::string value;   // As a person writes it, such as "500ms".
  std::string origin;  // The flag, or the file and the line, to name in an error.
};

enum class SettingType { kUnknown, kBoolean, kOther };

// Returns kUnknown if the path names no setting.
SettingType type_of(const std::string& path);

// Returns the path of every setting, in the order of settings.proto.
std::vector<std::string> all_paths();

// A mistake on the command line, which has an exit status of its own.
class UsageError : public Error {
  using Error::Error;
};

// Reads the file, unless its name is empty, and then applies the flags over it. Throws UsageError
// for a bad flag and Error for a bad file.
Settings load(const std::string& file, const std::vector<Assignment>& flags, Warnings& notes);

}  // namespace weave::config
