// What `perf weave record` is to do, from its configuration file and its flags.
#pragma once

#include <chrono>
#include <map>

#include "base/error.h"
#include "base/words.h"

namespace weave::config {

using std::chrono::nanoseconds;

struct SourceSettings {
  bool enabled = true;
  nanoseconds interval = std::chrono::milliseconds(10);
  bool own_rate = false;  // The user chose it.
  const char* why_off = "turned off";
  Words devices;  // Globs; empty for all.
};

struct Settings {
  std::string output = "perf.data";
  std::string output_dir;  // Already part of `output`.
  std::string user;
  nanoseconds delay{}, duration{};
  uint64_t max_size = 0;
  bool paused = false;
  Words perf_arguments;

  std::string transport = "auto";
  std::string call_graph = "dwarf";
  uint64_t stack_bytes = 4096;
  uint64_t ring_bytes = 0;
  unsigned cpu_frequency = 249;  // 0 for no samples.
  bool scheduling = true;
  bool python = true;
  bool gpu_tracing = true;
  bool hsa = false;
  bool user_events = true;

  SourceSettings network, ethtool, rdma, disk, system, process, gpu, uncore;
  Words counters, gpu_metrics, uncore_events;
  std::vector<uint32_t> sampler_cpus;
  std::map<uint32_t, std::string> processes;  // With their aliases; 0 is the command.
  uint32_t process_depth = UINT32_MAX;
  bool bpf = true;
};

// A setting by its path, such as "disk.devices", and its value as a person writes it.
struct Assignment {
  std::string path;
  std::string value;
  std::string origin;  // For errors: a flag, or a file and a line.
};

// Whether the path names a setting, and if so whether it is true or false.
enum class Shape { kUnknown, kSwitch, kValue };
Shape shape_of(const std::string& path);
Words all_paths();

class UsageError : public Error {
  using Error::Error;
};

// `file` may be empty. Throws UsageError for a bad flag and Error for a bad file.
Settings load(const std::string& file, const std::vector<Assignment>& flags, Warnings& notes);

// The candidate with the fewest edits from `word`, and their number.
std::pair<std::string, size_t> nearest(std::string_view word, const Words& candidates);

}  // namespace weave::config
