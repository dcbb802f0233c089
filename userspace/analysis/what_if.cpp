#include "analysis/what_if.h"

#include <algorithm>

#include "analysis/name_match.h"
#include "base/error.h"
#include "base/step_names.h"

namespace weave::analysis {
namespace {

// A stack's id is greater than that of its caller.
std::vector<bool> stacks_with(const symbols::Stacks& stacks, const std::string& glob) {
  std::vector<bool> frames, result(stacks.size());
  for (const symbols::Frame& frame : stacks.frames())
    frames.push_back(!frame.function.empty() && matches_name(glob, frame.function));
  for (symbols::StackId stack = 1; stack < stacks.size(); ++stack)
    result[stack] = result[stacks.caller(stack)] || frames[stacks.top_id(stack)];
  return result;
}

bool has_any(const std::vector<bool>& flags) { return std::ranges::count(flags, true) > 0; }

}  // namespace

WhatIfFactors::WhatIfFactors(const timeline::Trace& trace, const std::vector<Scaling>& scalings)
    : trace_(trace) {
  for (const auto& [glob, factor] : scalings) {
    const auto fits = [&glob = glob](std::string_view name) {
      constexpr std::string_view kModule = "nn.Module: ";
      if (name.starts_with(kModule) && matches_name(glob, name.substr(kModule.size()))) return true;
      return matches_name(glob, name) || matches_name(glob, without_number(name));
    };
    Target target = {factor, {}, stacks_with(trace.stacks, glob), ThreadTimes(trace, fits)};
    for (uint32_t name = 0; name < trace.names.size(); ++name)
      target.names.push_back(matches_name(glob, trace.names.text(name)));
    if (!has_any(target.names) && !has_any(target.stacks) && target.times.empty()) {
      throw Error("--what-if: the recording has no function, range, operator or kernel named {}",
                  glob);
    }
    targets_.push_back(std::move(target));
  }
}

double WhatIfFactors::of_host(const IdleSlice& slice) {
  double factor = 1;
  for (const Target& target : targets_) {
    const bool is_named =
        target.stacks[slice.stack] || (slice.call != kNoName && target.names[slice.call]);
    const double share = is_named ? 1 : target.times.share_of(slice.tid, {slice.start, slice.end});
    factor *= 1 - share + share * target.factor;
  }
  return factor;
}

double WhatIfFactors::of_work(const timeline::GpuSlice& slice, const timeline::ThreadSlice* launch,
                              timeline::StackId stack) {
  double factor = 1;
  bool is_launched_by_target = false;
  for (const Target& target : targets_) {
    // A range of the main thread also owns what autograd's thread launches meanwhile.
    const bool is_launched_inside =
        launch != nullptr && (target.times.has(launch->tid, launch->start) ||
                              target.times.has(launch->pid, launch->start));
    if (target.names[trace_.name_of(slice)] || is_launched_inside) factor *= target.factor;
    is_launched_by_target = is_launched_by_target || (target.stacks[stack] && target.factor != 1);
  }
  if (is_launched_by_target && factor == 1) unscaled_work_ns_ += slice.end - slice.start;
  return factor;
}

}  // namespace weave::analysis
