#include "session/serve.h"

#include "base/text.h"
#include "cli/verbs.h"
#include "session/source_set.h"
#include "sources/gpus.h"
#include "sources/simulated_gpus.h"
#include "sources/summed.h"
#include "sources/uncore.h"

namespace weave::cli {

int serve(const ServeOptions& options) {
  // First, so that the threads of vendors' libraries have them blocked too.
  const session::Signals stop({SIGINT, SIGTERM, SIGHUP});
  std::vector<std::unique_ptr<sources::Source>> all;
  Words absent;
  const auto add = [&](const char* pmu, const session::MakeSource& make) {
    try {
      all.push_back(make());
    } catch (const Error& error) {
      absent.push_back(fmt::format("no {}: {}", pmu, error.what()));
    }
  };
  const auto add_plugin = [&](const char* pmu, const char* name) {
    if (sources::has_device_for(name))
      add(pmu, [&] { return sources::plugin(name, {options.gpu_metrics}); });
  };
  if (options.simulate) {
    all.push_back(sources::simulated_gpus(options.gpus));
  } else {
    add_plugin("amdgpu_pmu", "rocm");
  }
  if (access("/sys/module/amdgpu", F_OK) == 0)
    add("weave_amdgpu", [] { return sources::amdgpu_sysfs(); });
  add_plugin("nvgpu_pmu", "cuda");
  add_plugin("weave_nvml", "nvml");
  add("weave_net", sources::network_pmu);
  add("weave_disk", sources::disk_pmu);
  add("weave_uncore", [&] { return sources::uncore(options.events); });
  add("weave_hsmp", [] { return sources::hsmp(); });
  session::serve(all, std::chrono::milliseconds(options.interval_ms), stop, absent);
  return 0;
}

}  // namespace weave::cli
