#include "session/gpu_sources.h"

#include "adapters/common/environment.h"
#include "sources/amd_events.h"
#include "sources/gpus.h"
#include "sources/pmu_event.h"

namespace weave::session {
namespace {

using namespace std::chrono_literals;

config::SourceSettings no_faster_than(config::SourceSettings settings,
                                      std::chrono::nanoseconds interval) {
  settings.interval = std::max(settings.interval, interval);
  return settings;
}

// A running `serve` has the hardware first.
std::unique_ptr<sources::Source> counters(const char* pmu, const char* plugin,
                                          const config::Settings& settings) {
  if (auto served = sources::served_gpus(pmu, settings.gpu_metrics)) return served;
  if (!sources::has_device_for(plugin))
    throw Error("nothing feeds {}; run 'sudo perf weave serve'", pmu);
  return sources::plugin(
      plugin, {settings.gpu_metrics, settings.gpu.own_rate ? settings.gpu.interval : 0ns});
}

}  // namespace

std::vector<GpuSource> gpu_sources(const config::Settings& settings) {
  const auto is_here = [](const char* pmu, const char* plugin) {
    return sources::has_device_for(plugin) || !sources::Pmu::matching(pmu).empty();
  };
  const config::SourceSettings firmware = no_faster_than(settings.gpu, 10ms),
                               polled = no_faster_than(settings.gpu, 1ms);
  std::vector<GpuSource> all;
  if (is_here(sources::amd::kPmu, "rocm")) {
    all.push_back({sources::amd::kPmu, polled, [&] {
                     if (getenv(adapters::kCountersVariable) != nullptr)
                       throw Error("left to the program, which alone can count its SQ events");
                     return counters(sources::amd::kPmu, "rocm", settings);
                   }});
  }
  if (access("/sys/module/amdgpu", F_OK) == 0)
    all.push_back({"amdgpu", firmware, [] { return sources::amdgpu_sysfs(); }});
  if (is_here("nvgpu_pmu", "cuda"))
    all.push_back({"nvgpu_pmu", polled, [&] { return counters("nvgpu_pmu", "cuda", settings); }});
  if (sources::has_device_for("nvml"))
    all.push_back({"nvml", firmware, [] { return sources::plugin("nvml", {}); }});
  if (all.empty())
    all.push_back({"gpu", settings.gpu, []() -> std::unique_ptr<sources::Source> {
                     throw Error("no GPU with counters was found");
                   }});
  return all;
}

// Then it counts all of them, since two that count one GPU corrupt each other.
void ask_job_to_count(const config::Settings& settings) {
  unsetenv(adapters::kCountersVariable);
  Words names;
  for (const std::string& metric : settings.gpu_metrics)
    names.push_back(sources::pmu_safe_name(metric));
  const bool has_sq =
      std::ranges::any_of(names, [](const std::string& name) { return name.starts_with("sq"); });
  if (!settings.gpu.enabled || !has_sq || !sources::has_device_for("rocm") ||
      sources::amd::kfd_has_profiler())
    return;
  setenv(adapters::kCountersVariable,
         fmt::format("{} {}", no_faster_than(settings.gpu, 1ms).interval.count(), join(names, " "))
             .c_str(),
         1);
}

}  // namespace weave::session
