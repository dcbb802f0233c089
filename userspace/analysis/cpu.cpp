#include "analysis/cpu.h"

#include <algorithm>

#include "symbols/demangle.h"
#include "symbols/machine.h"

namespace weave::analysis {
namespace {

using ByLocation = std::map<symbols::Location, Function>;

// Each process has its own copy of a file's name, so equal names are merged here.
std::vector<Function> by_name(const ByLocation& locations) {
  std::map<std::pair<std::string, std::string>, Function> merged;
  for (const auto& [location, counts] : locations) {
    const std::string name =
        location.function != nullptr ? symbols::demangle(*location.function) : "";
    Function& function =
        merged.try_emplace({name, *location.file}, Function{name, *location.file}).first->second;
    function.samples += counts.samples;
    function.period += counts.period;
  }
  std::vector<Function> functions;
  functions.reserve(merged.size());
  for (auto& [key, function] : merged) functions.push_back(std::move(function));
  std::ranges::stable_sort(functions, std::greater(), &Function::period);
  return functions;
}

}  // namespace

std::vector<CpuProfile> CpuAnalysis::finish(const perfdata::Metadata& meta,
                                            timeline::Recording& recording) {
  symbols::Machine machine(meta, std::move(changes_));
  std::map<size_t, ByLocation> events;
  samples_.drain([&](const Sample& sample) {
    machine.advance_to(sample.time);
    Function& function =
        events[sample.event][machine.locate(sample.pid, sample.ip, sample.in_kernel)];
    ++function.samples;
    function.period += sample.period;
  });
  machine.explain(recording.warnings);

  std::vector<CpuProfile> profiles;
  profiles.reserve(events.size());
  for (const auto& [event, locations] : events)
    profiles.push_back({recording.events[event], by_name(locations)});
  return profiles;
}

}  // namespace weave::analysis
