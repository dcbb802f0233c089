// The sentences that open a report, and the names that they share with its tables.
#pragma once

#include <string>
#include <vector>

#include "analysis/report.h"

namespace weave::report {

// Returns a few plain sentences about what to fix first, and where the most GPU time was lost. The
// names in them are already printable and short.
std::vector<std::string> findings(const analysis::Report& report);

// The straggler's GPUs come first, and then those that lost the most time.
std::vector<const analysis::DeviceSummary*> devices_by_interest(const analysis::Report& report);

// Returns a name such as "GPU 0", or "GPU 0 of node1" if the report covers several hosts.
std::string device_name(const timeline::TraceDevice& device, bool one_host);

}  // namespace weave::report
