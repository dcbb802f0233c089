#include "analysis/cpu.h"

namespace weave::analysis {

std::vector<CpuProfile> profile_cpus(const timeline::Trace& trace, const Selection& selection) {
  // Several files have the same events, which then count as one.
  std::vector<size_t> same_as;
  for (const timeline::TraceEvent& event : trace.events) {
    const auto first = std::ranges::find(trace.events, event.name, &timeline::TraceEvent::name);
    same_as.push_back(trace.inputs.size() > 1 ? static_cast<size_t>(first - trace.events.begin())
                                              : same_as.size());
  }
  FlatMap<Function> functions;
  for (const timeline::Moment& sample : trace.samples) {
    if (!selection.has_process(sample.pid) || !selection.has_time(sample.time) ||
        sample.event >= same_as.size())
      continue;
    Function& function = functions[{same_as[sample.event], trace.stacks.top_id(sample.stack)}];
    ++function.samples;
    function.period += sample.value;
  }

  std::map<size_t, CpuProfile> profiles;
  for (const auto& [key, counts] : functions.entries()) {
    const symbols::Frame& frame = trace.stacks.frames()[key.second];
    CpuProfile& profile = profiles[key.first];
    profile.event.name = trace.events[key.first].name;
    profile.event.samples += counts.samples;
    profile.event.period += counts.period;
    profile.functions.push_back({frame.function, frame.file, counts.samples, counts.period});
  }
  std::vector<CpuProfile> all;
  for (auto& [event, profile] : profiles) {
    std::ranges::sort(profile.functions, [](const Function& a, const Function& b) {
      return std::tie(b.period, a.name, a.file) < std::tie(a.period, b.name, b.file);
    });
    all.push_back(std::move(profile));
  }
  return all;
}

}  // namespace weave::analysis
