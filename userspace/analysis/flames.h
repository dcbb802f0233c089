// The data of two flame graphs: GPU time by the stack that launched it, and idle time by the stack
// that caused it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/gaps.h"
#include "analysis/idle.h"
#include "analysis/selection.h"

namespace weave::analysis {

// The time in ns of each stack. A stack is the names of its frames, with the outermost first.
using Flame = std::map<std::vector<std::string>, uint64_t>;

// Each stack ends with the launching call and then the kernel.
Flame gpu_flame(const timeline::Trace& trace, const Selection& selection, Gaps& gaps);
// Each stack ends with the API call, if there is one, and then the cause in brackets. Time that
// has no stack is under its range, as in the report.
Flame idle_flame(const timeline::Trace& trace, const IdleTotals& totals);

}  // namespace weave::analysis
