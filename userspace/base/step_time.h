// How long a running job's steps take. The flight recorder measures this, and `top` shows it.
#pragma once

#include <cstdint>

namespace weave {

struct StepTime {
  uint64_t ns = 0;
  bool is_guess = false;  // The job names no step, so its bounds come from calls that recur.

  bool operator==(const StepTime&) const = default;
};

}  // namespace weave
