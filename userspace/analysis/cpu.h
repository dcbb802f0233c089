#pragma once

#include "analysis/report.h"
#include "analysis/selection.h"

namespace weave::analysis {

// The functions in which CPU samples fell, for each event apart.
std::vector<CpuProfile> profile_cpus(const timeline::Trace& trace, const Selection& selection);

}  // namespace weave::analysis
