#include "session/mem_record.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/file.h"

namespace weave::session {
namespace {

bool has_precise_events(const std::string& pmu_folder) {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"cpu", "cpu_core"}, [&](const char* pmu) {
        return atoi(read_file(fmt::format("{}/{}/caps/max_precise", pmu_folder, pmu))
                        .value_or("")
                        .c_str()) > 0;
      });
}

}  // namespace

MemoryEvents choose_memory_events(const std::string& pmu_folder, bool has_rate,
                                  const std::function<bool(const Words&)>& works) {
  std::vector<MemoryEvents> candidates;
  if (read_file(pmu_folder + "/ibs_op/type")) {
    const std::string meaning =
        "ibs_op (AMD IBS): a sample of all operations, with the latency of loads. Those that are "
        "neither loads nor stores show as N/A";
    candidates.push_back({{"-e", "ibs_op//", "-W"}, meaning});
    candidates.push_back(
        {{"-e", "ibs_op//", "-W", "-a"}, meaning + ". This kernel's IBS records all processes"});
  } else if (has_precise_events(pmu_folder)) {
    // Not mem-loads: that samples only slow loads, and so overstates slow memory.
    for (const char* family : {"mem_inst_retired", "mem_uops_retired"}) {
      candidates.push_back({{"-e", fmt::format("{0}.all_loads:P,{0}.all_stores:P", family)},
                            fmt::format("{}.all_loads and .all_stores (Intel PEBS): a sample of "
                                        "all loads, and one of all stores",
                                        family)});
    }
  }
  for (MemoryEvents& candidate : candidates) {
    if (works(candidate.arguments)) return std::move(candidate);
  }
  return {
      has_rate ? Words{"-e", "minor-faults"} : Words{"-e", "minor-faults", "-c", "1"},
      "minor-faults, as loads and stores cannot be sampled here: one sample for the first touch "
      "of each page, however often it is used after that"};
}

Words mem_record_command(const Words& events, const Words& arguments) {
  Words command = {"perf", "record", "-d", "--phys-data"};
  // Faults come in bursts. Only root may lock this much; a later -m overrides it.
  if (geteuid() == 0) command.insert(command.end(), {"-m", "4M"});
  command.insert(command.end(), events.begin(), events.end());
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

}  // namespace weave::session
