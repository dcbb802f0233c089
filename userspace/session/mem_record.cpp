#include "session/mem_record.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/file.h"

namespace weave::session {
namespace {

// Those of `perf record`'s options whose value may be the next word, and so is not the command.
constexpr std::string_view kShortWithValue = "CDFGcejkmoprtu";
constexpr std::string_view kShortWithOptionalValue = "ISz";
constexpr std::string_view kLongWithValue[] = {"affinity",
                                               "branch-filter",
                                               "call-graph",
                                               "cgroup",
                                               "clang-opt",
                                               "clang-path",
                                               "clockid",
                                               "control",
                                               "count",
                                               "cpu",
                                               "delay",
                                               "event",
                                               "filter",
                                               "freq",
                                               "max-size",
                                               "mmap-flush",
                                               "mmap-pages",
                                               "num-thread-synthesize",
                                               "off-cpu-thresh",
                                               "output",
                                               "pfm-events",
                                               "pid",
                                               "proc-map-timeout",
                                               "realtime",
                                               "setup-filter",
                                               "switch-max-files",
                                               "switch-output-event",
                                               "synth",
                                               "tid",
                                               "uid",
                                               "vmlinux"};

struct Option {
  std::string name;  // Empty for one that takes no value.
  std::optional<std::string> value;
};

Option split_option(const std::string& word) {
  if (word.starts_with("--")) {
    const size_t equals = word.find('=');
    const std::string name = word.substr(2, equals - 2);
    if (std::ranges::count(kLongWithValue, name) == 0) return {};
    return {name,
            equals == std::string::npos ? std::nullopt : std::optional(word.substr(equals + 1))};
  }
  const size_t at = word.find_first_of(kShortWithValue);
  if (at == std::string::npos || word.find_first_of(kShortWithOptionalValue) < at) return {};
  return {word.substr(at, 1),
          at + 1 == word.size() ? std::nullopt : std::optional(word.substr(at + 1))};
}

bool has_precise_events(const std::string& pmu_folder) {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"cpu", "cpu_core"}, [&](const char* pmu) {
        return atoi(read_file(fmt::format("{}/{}/caps/max_precise", pmu_folder, pmu))
                        .value_or("")
                        .c_str()) > 0;
      });
}

}  // namespace

RecordArguments scan_record_arguments(const Words& arguments) {
  RecordArguments found;
  for (size_t i = 0; i < arguments.size() && arguments[i].starts_with('-') && arguments[i] != "--";
       ++i) {
    Option option = split_option(arguments[i]);
    if (option.name.empty()) continue;
    if (!option.value) option.value = ++i < arguments.size() ? arguments[i] : "";
    const auto is = [&](const char* brief, const char* full) {
      return option.name == brief || option.name == full;
    };
    if (is("o", "output")) found.output = *option.value;
    if (is("e", "event")) found.has_events = true;
    if (is("c", "count") || is("F", "freq")) found.has_rate = true;
  }
  return found;
}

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
