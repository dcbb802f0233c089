#pragma once

#include "analysis/report.h"
#include "analysis/selection.h"

namespace weave::analysis {

// Time in gaps counts towards no mean.
std::vector<Counter> summarise_counters(const timeline::Trace& trace, const Selection& selection,
                                        Warnings& warnings);

}  // namespace weave::analysis
