#include "timeline/module_pmus.h"

#include "catalog/amd_events.h"

namespace weave::timeline {

bool is_module_pmu(std::string_view pmu) {
  return pmu == catalog::amd::kPmu || pmu == "nvgpu_pmu" || pmu.starts_with("weave_");
}

bool is_simulated_pmu(const perfdata::Metadata& meta, const std::string& pmu) {
  const auto caps = meta.pmu_caps.find(pmu);
  return caps != meta.pmu_caps.end() && caps->second.contains("simulated");
}

bool samples_simulated_pmu(const perfdata::Metadata& meta) {
  for (const perfdata::Event& event : meta.events()) {
    if (is_simulated_pmu(meta, meta.pmu_of(event))) return true;
  }
  return false;
}

}  // namespace weave::timeline
