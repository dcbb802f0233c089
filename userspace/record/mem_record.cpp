#include "record/mem_record.h"

#include <fmt/core.h>

#include "base/file.h"
#include "base/strings.h"
#include "record/perf_program.h"

namespace weave::record {
namespace {

// The PMU is called cpu_core on Intel's hybrid processors, and cpu on the others.
bool has_precise_events(const std::string& pmu_folder) {
  for (const char* pmu : {"cpu", "cpu_core"}) {
    const std::string level = read_value(fmt::format("{}/{}/caps/max_precise", pmu_folder, pmu));
    if (to_number(level) > 0U) return true;
  }
  return false;
}

// Returns the events that may sample loads and stores on this machine, the best first.
std::vector<MemoryEvents> hardware_candidates(const std::string& pmu_folder) {
  if (read_file(pmu_folder + "/ibs_op/type")) {
    const std::string description =
        "ibs_op (AMD IBS): a sample of all operations, with the latency of loads. Those that are "
        "neither loads nor stores show as N/A";
    return {{.arguments = {"-e", "ibs_op//", "-W"}, .description = description},
            {.arguments = {"-e", "ibs_op//", "-W", "-a"},
             .description = description + ". This kernel's IBS records all processes"}};
  }
  if (!has_precise_events(pmu_folder)) return {};
  // We avoid mem-loads, which samples only slow loads and so overstates slow memory.
  const auto pebs_events = [](const char* family) -> MemoryEvents {
    return {.arguments = {"-e", fmt::format("{0}.all_loads:P,{0}.all_stores:P", family)},
            .description = fmt::format("{}.all_loads and .all_stores (Intel PEBS): a sample of "
                                       "all loads, and one of all stores",
                                       family)};
  };
  return {pebs_events("mem_inst_retired"), pebs_events("mem_uops_retired")};
}

}  // namespace

MemoryEvents choose_memory_events(
    const std::string& pmu_folder, bool has_rate,
    const std::function<bool(const std::vector<std::string>&)>& perf_accepts) {
  for (MemoryEvents& candidate : hardware_candidates(pmu_folder)) {
    if (perf_accepts(candidate.arguments)) return std::move(candidate);
  }
  MemoryEvents faults = {
      .arguments = {"-e", "minor-faults"},
      .description =
          "minor-faults, as loads and stores cannot be sampled here: one sample for the "
          "first touch of each page, however often it is used after that"};
  if (!has_rate) {
    for (const char* argument : {"-c", "1"}) faults.arguments.emplace_back(argument);
  }
  return faults;
}

std::vector<std::string> mem_record_command(const std::vector<std::string>& events,
                                            const std::vector<std::string>& arguments) {
  std::vector<std::string> command = {chosen_perf().command, "record", "-d", "--phys-data"};
  // Page faults come in bursts, which need a large ring. Only root may lock this much memory. A -m
  // from the user comes later, and so overrides ours.
  if (geteuid() == 0) {
    for (const char* argument : {"-m", "4M"}) command.emplace_back(argument);
  }
  for (const std::string& argument : events) command.push_back(argument);
  for (const std::string& argument : arguments) command.push_back(argument);
  return command;
}

}  // namespace weave::record
