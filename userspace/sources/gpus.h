// The sources of GPU counters. Devices are gpu0, gpu1 and so on.
#pragma once

#include <chrono>

#include "base/words.h"
#include "sources/source.h"

namespace weave::sources {

// weave_amdgpu, from sysfs. It needs neither ROCm nor privilege.
std::unique_ptr<Source> amdgpu_sysfs(const std::string& root = "");

// The counters `names` of a PMU that `serve` feeds, so that we do not compete with it for the
// hardware. With no names, its first few. Null if nothing feeds it.
std::unique_ptr<Source> served_gpus(const std::string& pmu, const Words& names);

struct PluginOptions {
  Words metrics = {};  // The vendor's names, or ours; empty for the defaults.
  std::chrono::nanoseconds
      sampling_interval{};  // Where the device samples by itself; 0 for the default.
};

// A source that needs a vendor's library: "rocm", "cuda" or "nvml". It changes our environment,
// so fork any command first.
std::unique_ptr<Source> plugin(const std::string& name, const PluginOptions& options);
// Whether this machine has a device for it.
bool has_device_for(const std::string& plugin);

// In lib/perf-weave beside the program, built or installed, or else in $WEAVE_PLUGIN_DIR.
std::string plugin_path(const std::string& file);

}  // namespace weave::sources

// What each plugin exports. Throws weave::Error.
extern "C" weave::sources::Source* weave_open_source(const weave::sources::PluginOptions& options);
