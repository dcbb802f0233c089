// Decides what to fix first. A rule that has some evidence is replayed with its remedy applied, and
// becomes advice if that makes the run clearly shorter. Idle time alone is no gain, because
// removing one stall may only expose the next.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/critical_path.h"
#include "analysis/idle_table.h"
#include "analysis/options.h"
#include "analysis/rules.h"
#include "analysis/stragglers.h"

namespace weave::analysis {

struct Advice {
  Rule rule = Rule::kHostCode;
  uint64_t gain_ns = 0;
  uint64_t removed_ns = 0;  // The time that the remedy would take from the most affected thread.
  // Where that time is. It is idle time by cause and place, or the time in the calls concerned.
  std::vector<IdleCause> evidence = {};
  uint64_t count = 0;  // Of the waits, or of the bytes copied.
};

struct WhatIf {
  std::vector<Scaling> scalings;
  uint64_t predicted_ns = 0;
  int64_t lead_gain_ns = 0;
  uint64_t unscaled_work_ns = 0;  // The GPU work that the scaled functions launch.
};

// In whose words a remedy is given.
enum class Framework : uint8_t { kPyTorch, kJax, kCuda, kHip, kOpenCl };

struct Answers {
  uint64_t run_ns = 0;  // The selected time from the first work of any GPU to the last.
  std::vector<Advice> advice;
  std::optional<WhatIf> what_if;
  std::vector<std::string> missing_edges;  // See Replay.
  CriticalPath critical_path;
  std::optional<Straggler> straggler;
  uint64_t launch_interval_ns = 0;  // The median time from one launch to the next.
  Framework framework = Framework::kCuda;
};

// Throws Error if a scaling fits nothing.
Answers find_answers(Analyses& analyses, const std::vector<Rank>& ranks,
                     const std::vector<Scaling>& scalings);

}  // namespace weave::analysis
