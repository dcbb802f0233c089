#pragma once

#include "analysis/report.h"

namespace weave::output {

// A few plain sentences that rank the largest losses. Names in them are printable and short.
Words findings(const analysis::Report& report);

// "GPU 0", with its host where there are several.
std::string device_name(const timeline::TraceDevice& device, bool one_host);

}  // namespace weave::output
