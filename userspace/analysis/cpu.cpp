#include "analysis/cpu.h"

#include <utility>

#include "analysis/selection.h"
#include "analysis/sort_rows.h"
#include "base/flat_map.h"

namespace weave::analysis {
namespace {

struct SampleSum {
  uint64_t samples = 0, period = 0;
};

// For each event, the index of the event whose profile gets its samples. When several files are
// merged, events of the same name share the first one's profile. Within one file they stay apart.
std::vector<size_t> profile_of_each_event(const timeline::Trace& trace) {
  std::vector<size_t> profiles(trace.events.size());
  for (size_t event = 0; event < trace.events.size(); ++event) {
    size_t first = trace.inputs.size() > 1 ? 0 : event;
    while (trace.events[first].name != trace.events[event].name) ++first;
    profiles[event] = first;
  }
  return profiles;
}

bool is_listed_before(const Function& a, const Function& b) {
  if (a.period != b.period) return a.period > b.period;
  return a.name != b.name ? a.name < b.name : a.file < b.file;
}

}  // namespace

std::vector<CpuProfile> profile_cpus(const timeline::Trace& trace, const Selection& selection) {
  const std::vector<size_t> profile_of = profile_of_each_event(trace);
  FlatMap<SampleSum> sums;  // The keys are a profile and the id of a frame.
  for (const timeline::CpuSample& sample : trace.samples) {
    if (!selection.has_process(sample.pid) || !selection.has_time(sample.time) ||
        sample.event >= profile_of.size())
      continue;
    SampleSum& sum = sums[{profile_of[sample.event], trace.stacks.top_id(sample.stack)}];
    ++sum.samples;
    sum.period += sample.period;
  }

  std::vector<CpuProfile> profiles;
  for (size_t event = 0; event < trace.events.size(); ++event) {
    if (profile_of[event] != event) continue;
    CpuProfile profile;
    profile.event.name = trace.events[event].name;
    for (const auto& [key, sum] : sums.entries()) {
      if (key.first != event) continue;
      const symbols::Frame& frame = trace.stacks.frames()[key.second];
      profile.event.samples += sum.samples;
      profile.event.period += sum.period;
      profile.functions.push_back({.name = frame.function,
                                   .file = frame.file,
                                   .samples = sum.samples,
                                   .period = sum.period});
    }
    if (profile.functions.empty()) continue;
    sort_rows(profile.functions, is_listed_before);
    profiles.push_back(std::move(profile));
  }
  return profiles;
}

}  // namespace weave::analysis
