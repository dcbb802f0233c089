#include "counters/sources/uncore_diagnosis.h"

#include <fmt/core.h>
#include <unistd.h>

#include "catalog/metrics.h"

namespace weave::sources {
namespace {

bool gives_a_counter(const CpuModel& cpu, const std::string& pmu, const std::string& root) {
  for (const UncoreCounter& counter : uncore_counters()) {
    for (const UncoreRecipe& recipe : uncore_recipes(cpu, counter.name)) {
      if (uses_pmu(recipe, pmu) && !encode_recipe(recipe, root).empty()) return true;
    }
  }
  return false;
}

bool is_loaded(std::string_view driver, const std::string& root) {
  return access(fmt::format("{}/sys/module/{}", root, driver).c_str(), F_OK) == 0;
}

std::string why_no_driver(const CpuModel& cpu, const std::string& pmu, const std::string& root) {
  // NVIDIA's part of Arm's driver is loaded by that driver, or in older kernels is built into it.
  const char* driver = pmu == "power"   ? "rapl"
                       : cpu.is_grace   ? "arm_cspmu_module"
                       : cpu.is_intel() ? "intel_uncore"
                                        : "amd_uncore";
  if (is_loaded(driver, root)) {
    return fmt::format("{} is loaded but offers none; use a kernel that knows this CPU ({})",
                       driver, cpu.describe());
  }
  return fmt::format("the driver is not loaded; run 'sudo modprobe {}'{}", driver,
                     cpu.is_grace ? ", which Linux has from 6.2" : "");
}

}  // namespace

std::vector<std::string> expected_pmus(const CpuModel& cpu, const std::string& root) {
  if (cpu.is_grace) return {"nvidia_scf_pmu", "nvidia_nvlink_c2c", "nvidia_pcie_pmu"};
  if (cpu.vendor.empty()) return {"uncore"};
  if (!cpu.is_intel()) return {"amd_l3", "amd_df", "amd_umc", "power"};
  std::vector<std::string> pmus = {"uncore_imc"};
  if (is_supported(cpu, "uncore_upi") && count_sockets(root) > 1) pmus.emplace_back("uncore_upi");
  if (is_supported(cpu, "uncore_iio")) pmus.emplace_back("uncore_iio");
  pmus.emplace_back("power");
  return pmus;
}

std::string why_no_pmu(const CpuModel& cpu, const std::string& pmu, const std::string& root) {
  if (gives_a_counter(cpu, pmu, root)) return "";
  if (!is_supported(cpu, pmu)) {
    return fmt::format("unsupported CPU ({}); --uncore.events takes any event that sysfs describes",
                       cpu.describe());
  }
  if (cpu.is_virtual)
    return "this is a virtual machine, which is given no such PMU; run on the host";
  // `power` has no numbered instances, and power_core is another PMU.
  if (!Pmu::matching(pmu == "power" ? pmu : pmu + "*", root).empty()) {
    return fmt::format("this kernel's {} lacks the events of this CPU ({}); use a newer kernel",
                       pmu, cpu.describe());
  }
  if (pmu == "amd_umc" && !Pmu::matching("amd_df", root).empty())
    return "this kernel's driver is too old; use Linux 6.7 or later";
  return why_no_driver(cpu, pmu, root);
}

std::string why_no_group(const CpuModel& cpu, std::string_view group, const std::string& root) {
  if (group == "upi" && is_supported(cpu, "uncore_upi") && count_sockets(root) == 1)
    return "this machine has only one socket";
  for (const std::string& pmu : expected_pmus(cpu, root)) {
    for (const UncoreCounter& counter : uncore_counters()) {
      if (catalog::group_of("weave_uncore", counter.name) != group) continue;
      for (const UncoreRecipe& recipe : uncore_recipes(cpu, counter.name)) {
        if (!uses_pmu(recipe, pmu)) continue;
        if (std::string reason = why_no_pmu(cpu, pmu, root); !reason.empty()) return reason;
      }
    }
  }
  return fmt::format("perf-weave has no such counter for this CPU ({})", cpu.describe());
}

}  // namespace weave::sources
