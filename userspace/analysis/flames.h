// Flame graphs: of GPU time by the stack that launched it, and of idle time by what held it up.
#pragma once

#include "analysis/idle.h"

namespace weave::analysis {

// Weights in ns, by frames from the outermost in.
using Flame = std::map<Words, uint64_t>;

Flame gpu_flame(const timeline::Trace& trace, const Selection& selection, Gaps& gaps);
Flame idle_flame(const timeline::Trace& trace, const IdleTotals& totals);

}  // namespace weave::analysis
