#pragma once

#include "analysis/report.h"
#include "analysis/selection.h"

namespace weave::analysis {

// Gives each kernel and range the energy and the traffic that fell in it, and the report its
// rates, ratios and watts.
void add_usage(const timeline::Trace& trace, const Selection& selection, Report& report);

}  // namespace weave::analysis
