#include "counters/source_list.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "catalog/amd_events.h"
#include "counters/amd_counters.h"
#include "counters/source_set.h"
#include "counters/sources/gpus.h"
#include "counters/sources/host.h"
#include "counters/sources/plugins.h"
#include "counters/sources/pmu_event.h"
#include "counters/sources/simulated_gpus.h"
#include "counters/sources/summed.h"
#include "counters/sources/uncore.h"

namespace weave::counters {
namespace {

using namespace std::chrono_literals;
using config::Settings;
using sources::GpuVendor;
using SourcePtr = std::unique_ptr<sources::Source>;

constexpr const char* kAmdPmu = catalog::amd::kPmu;
constexpr const char* kNvidiaPmu = "nvgpu_pmu";

constexpr std::chrono::nanoseconds kShortestGpuCounterInterval = 1ms;
constexpr std::chrono::nanoseconds kShortestGpuFirmwareInterval = 10ms;

// BPF is tried first, and /proc is the fallback.
SourcePtr open_processes(const SamplingRequest& request) {
  constexpr uint32_t kTheCommand = 0;  // The settings use this pid for the command that we start.
  sources::ProcessTree tree = {.roots = request.job, .max_depth = request.settings.process_depth};
  for (const auto& [pid, alias] : request.settings.processes) {
    if (pid != kTheCommand) tree.roots.push_back(pid);
    if (alias.empty() || (pid == kTheCommand && request.job.empty())) continue;
    request.result.aliases[pid == kTheCommand ? request.job[0] : pid] = alias;
  }
  if (tree.roots.empty()) throw Error("there is no job; give a command or -p");
  try {
    if (request.settings.bpf) return sources::processes_by_bpf(tree, request.on_wakeup);
  } catch (const Error& error) {
    request.result.note = error.what();
  }
  // When a process ends, its children would go to init, and leave the tree before a scan of /proc
  // had found them. As a subreaper we become their parent instead.
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) == 0) tree.subreaper = static_cast<uint32_t>(getpid());
  return sources::processes_by_proc(tree);
}

// Returns null if this machine has no device for the plugin, or if it is deferred.
SourcePtr open_plugin(const char* plugin, const sources::PluginOptions& options,
                      bool defer = false) {
  if (!sources::has_device_for(plugin)) return nullptr;
  // This is done even if the plugin is deferred, because by then other threads are running.
  sources::unset_adapter_variables();
  sources::unset_cuda_mask();
  return defer ? nullptr : sources::load_plugin(plugin, options);
}

// The PMU can exist where we see no device, as it does when `serve` simulates GPUs.
bool has_gpu_counters(const char* pmu, const char* plugin) {
  return sources::has_device_for(plugin) || !sources::Pmu::matching(pmu).empty();
}

// If `serve` is running, we read the counters through its PMU rather than compete with it for the
// hardware.
SourcePtr open_gpu_counters(const char* pmu, const char* plugin, const SamplingRequest& request) {
  const Settings& settings = request.settings;
  if (SourcePtr served = sources::served_gpus(pmu, settings.gpu_metrics)) return served;
  if (!sources::has_device_for(plugin))
    throw Error("nothing feeds {}; run 'sudo perf weave serve'", pmu);
  const auto interval = settings.gpu.own_rate ? settings.gpu.interval : 0ns;
  return open_plugin(plugin, {.metrics = settings.gpu_metrics, .sampling_interval = interval},
                     request.defers_plugins);
}

// Two processes that count on one GPU corrupt each other's counts. So once ask_job_to_count() has
// given the SQ events to the job, the job counts all the other events too.
SourcePtr open_amd_counters(const SamplingRequest& request) {
  if (is_job_counting()) throw Error("left to the program, which alone can count its SQ events");
  return open_gpu_counters(kAmdPmu, "rocm", request);
}

bool has_amdgpu_driver() { return access("/sys/module/amdgpu", F_OK) == 0; }

bool has_no_gpu() {
  for (const SourceEntry& entry : all_sources()) {
    if (!entry.is_gpu() || entry.is_relevant == has_no_gpu) continue;
    if (entry.is_relevant == nullptr || entry.is_relevant()) return false;
  }
  return true;
}

// clang-format off
constexpr SourceEntry kSources[] = {
    {.name = "net",
     .section = &Settings::network,
     .open = [](const SamplingRequest&) { return sources::network(); },
     .pmu = "weave_net",
     .open_for_serve = [](const ServeRequest&) { return sources::network_pmu(); }},

    {.name = "ethtool",
     .section = &Settings::ethtool,
     .default_interval = 1s,  // Each request holds the lock of all network configuration.
     .open = [](const SamplingRequest&) { return sources::ethtool(); }},

    {.name = "rdma",
     .section = &Settings::rdma,
     .open = [](const SamplingRequest&) { return sources::rdma(); }},

    {.name = "disk",
     .section = &Settings::disk,
     .open = [](const SamplingRequest& request) {
       return sources::disks(request.settings.disk.devices);
     },
     .pmu = "weave_disk",
     .open_for_serve = [](const ServeRequest&) { return sources::disk_pmu(); }},

    {.name = "system",
     .section = &Settings::system,
     .open = [](const SamplingRequest&) { return sources::system(); }},

    {.name = "process",
     .section = &Settings::process,
     .open = open_processes},

    {.name = kAmdPmu,
     .section = &Settings::gpu,
     .vendor = GpuVendor::kAmd,
     .shortest_interval = kShortestGpuCounterInterval,
     .is_relevant = [] { return has_gpu_counters(kAmdPmu, "rocm"); },
     .open = open_amd_counters,
     .pmu = kAmdPmu,
     .open_for_serve = [](const ServeRequest& request) {
       return request.simulate ? sources::simulated_gpus(request.simulated_gpus)
                               : open_plugin("rocm", {.metrics = request.gpu_metrics});
     }},

    {.name = "amdgpu",
     .section = &Settings::gpu,
     .vendor = GpuVendor::kAmd,
     .shortest_interval = kShortestGpuFirmwareInterval,
     .is_relevant = has_amdgpu_driver,
     .open = [](const SamplingRequest&) { return sources::amdgpu_sysfs(); },
     .pmu = "weave_amdgpu",
     .open_for_serve = [](const ServeRequest&) {
       return has_amdgpu_driver() ? sources::amdgpu_sysfs() : nullptr;
     }},

    {.name = kNvidiaPmu,
     .section = &Settings::gpu,
     .vendor = GpuVendor::kNvidia,
     .shortest_interval = kShortestGpuCounterInterval,
     .is_relevant = [] { return has_gpu_counters(kNvidiaPmu, "cuda"); },
     .open = [](const SamplingRequest& request) {
       return open_gpu_counters(kNvidiaPmu, "cuda", request);
     },
     .pmu = kNvidiaPmu,
     .open_for_serve = [](const ServeRequest& request) {
       return open_plugin("cuda", {.metrics = request.gpu_metrics});
     }},

    {.name = "nvml",
     .section = &Settings::gpu,
     .vendor = GpuVendor::kNvidia,
     .shortest_interval = kShortestGpuFirmwareInterval,
     .is_relevant = [] { return sources::has_device_for("nvml"); },
     .open = [](const SamplingRequest& request) {
       return open_plugin("nvml", {}, request.defers_plugins);
     },
     .pmu = "weave_nvml",
     .open_for_serve = [](const ServeRequest&) { return open_plugin("nvml", {}); }},

    // This entry never opens. It tells the user why none of the GPU sources above is mentioned.
    {.name = "gpu",
     .section = &Settings::gpu,
     .is_relevant = has_no_gpu,
     .open = [](const SamplingRequest&) -> SourcePtr {
       throw Error("no GPU with counters was found");
     }},

    {.name = "uncore",
     .section = &Settings::uncore,
     .open = [](const SamplingRequest& request) {
       return sources::uncore(request.settings.uncore_events);
     },
     .pmu = "weave_uncore",
     .open_for_serve = [](const ServeRequest& request) {
       return sources::uncore(request.uncore_events);
     }},

    {.name = "hsmp",
     .section = &Settings::uncore,
     .default_interval = 100ms,  // The firmware has no new values any sooner.
     .open = [](const SamplingRequest&) { return sources::hsmp(); },
     .pmu = "weave_hsmp",
     .open_for_serve = [](const ServeRequest&) { return sources::hsmp(); }},
};
// clang-format on

}  // namespace

std::span<const SourceEntry> all_sources() { return kSources; }

config::SourceSettings SourceEntry::settings_from(const Settings& settings) const {
  config::SourceSettings own = settings.*section;
  if (default_interval != 0ns && !own.own_rate) own.interval = default_interval;
  own.interval = std::max(own.interval, shortest_interval);
  const bool is_gpu_hardware =
      name == std::string_view(kAmdPmu) || name == std::string_view(kNvidiaPmu);
  if (is_gpu_hardware && !settings.gpu_hardware_counters) own.enabled = false;
  return own;
}

}  // namespace weave::counters
