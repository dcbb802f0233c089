#include "record/mem_record.h"

#include <fmt/core.h>

#include "base/file.h"
#include "base/strings.h"
#include "record/perf_program.h"

namespace weave::record {
namespace {

// One way to sample loads and stores.
struct Candidate {
  const char* method;
  MemoryEvents events;
  const char* period = nullptr;  // For -c, unless the user gives a rate.
};
using Candidates = std::vector<Candidate>;

MemoryEvents with_period(const Candidate& candidate) {
  MemoryEvents events = candidate.events;
  if (candidate.period != nullptr) {
    for (const char* argument : {"-c", candidate.period}) events.arguments.emplace_back(argument);
  }
  return events;
}

Candidates ibs_candidates() {
  const std::string description =
      "ibs_op (AMD IBS): a sample of all operations, with the latency of loads. Those that are "
      "neither loads nor stores show as N/A";
  return {{"IBS", {{"-e", "ibs_op//", "-W"}, description}},
          {"IBS",
           {{"-e", "ibs_op//", "-W", "-a"},
            description + ". This kernel's IBS records all processes"}}};
}

// SPE cannot sample at a frequency, and perf's default period is the shortest that the hardware
// allows, which makes huge files. The jitter keeps the period from falling in step with a loop.
Candidates spe_candidates() {
  return {{"SPE",
           {{"-e",
             "arm_spe_0/ts_enable=1,pa_enable=1,load_filter=1,store_filter=1,jitter=1,"
             "name=spe_loads_and_stores/"},
            "loads and stores (Arm SPE): a sample of all of them, with the latency of loads"},
           "262144"}};
}

bool has_precise_events(const std::string& pmu_folder, const std::string& pmu) {
  return to_number(read_value(fmt::format("{}/{}/caps/max_precise", pmu_folder, pmu))) > 0U;
}

// All loads and all stores have the same encoding on each kind of Intel's cores, under different
// names. By encoding, they also work with a perf whose tables do not have this CPU.
Candidate pebs_by_encoding(const std::vector<std::string>& pmus, const std::string& description) {
  std::vector<std::string> events;
  for (const std::string& pmu : pmus) {
    events.push_back(fmt::format("{0}/event=0xd0,umask=0x81,name={0}_loads/pp", pmu));
    events.push_back(fmt::format("{0}/event=0xd0,umask=0x82,name={0}_stores/pp", pmu));
  }
  return {"PEBS", {{"-e", join(events, ",")}, description}, "1000003"};
}

// We avoid mem-loads, which samples only slow loads and so overstates slow memory. We also avoid
// the highest precision, at which recent cores have one counter for both events.
Candidates pebs_candidates() {
  const auto by_name = [](const char* family) -> Candidate {
    return {"PEBS",
            {{"-e", fmt::format("{0}.all_loads:pp,{0}.all_stores:pp", family)},
             fmt::format("{}.all_loads and .all_stores (Intel PEBS): a sample of all loads, and "
                         "one of all stores",
                         family)}};
  };
  return {by_name("mem_inst_retired"), by_name("mem_uops_retired"),
          pebs_by_encoding({"cpu"}, "loads and stores (Intel PEBS): a sample of all of each")};
}

// A hybrid processor has a PMU for each kind of core, whose events count only on those cores.
Candidates hybrid_candidates(const std::string& pmu_folder) {
  std::vector<std::string> pmus = {"cpu_core"};
  for (const char* pmu : {"cpu_atom", "cpu_lowpower"}) {
    if (read_file(fmt::format("{}/{}/type", pmu_folder, pmu))) pmus.emplace_back(pmu);
  }
  const std::string description = "loads and stores (Intel PEBS): a sample of all of each";
  if (pmus.size() == 1) return {pebs_by_encoding(pmus, description)};
  return {
      pebs_by_encoding(pmus, description + ", for each kind of core"),
      pebs_by_encoding({"cpu_core"}, description + ", on the P-cores only. The E-cores cannot be "
                                                   "sampled here, so work on them is left out")};
}

// Returns the events that may sample loads and stores on this machine, the best first.
Candidates hardware_candidates(const std::string& pmu_folder) {
  if (read_file(pmu_folder + "/ibs_op/type")) return ibs_candidates();
  if (read_file(pmu_folder + "/arm_spe_0/type")) return spe_candidates();
  if (has_precise_events(pmu_folder, "cpu_core")) return hybrid_candidates(pmu_folder);
  if (has_precise_events(pmu_folder, "cpu")) return pebs_candidates();
  return {};
}

std::string why_no_candidate(const std::string& pmu_folder) {
  for (const std::string& pmu : list_folder(pmu_folder)) {
    if (pmu.starts_with("armv"))
      return "there is no SPE here (on a CPU that has it, run 'sudo modprobe arm_spe_pmu')";
  }
  return "loads and stores cannot be sampled here";
}

}  // namespace

MemoryEvents choose_memory_events(const std::string& pmu_folder, bool has_rate,
                                  const TryEvents& try_events) {
  std::string reason = why_no_candidate(pmu_folder);
  bool any_opened = false;
  for (const Candidate& candidate : hardware_candidates(pmu_folder)) {
    const Trial trial = try_events(with_period(candidate).arguments);
    if (trial == Trial::kWorks) return has_rate ? candidate.events : with_period(candidate);
    any_opened = any_opened || trial == Trial::kNoAddresses;
    reason = any_opened ? fmt::format("{} gives no physical addresses here", candidate.method)
                        : fmt::format("perf cannot open {} here", candidate.method);
  }
  const Candidate faults = {
      "page faults",
      {{"-e", "minor-faults"},
       fmt::format("minor-faults, as {}: one sample for the first touch of each page, however "
                   "often it is used after that",
                   reason)},
      "1"};
  return has_rate ? faults.events : with_period(faults);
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
