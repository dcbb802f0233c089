#pragma once

#include "analysis/report.h"

namespace weave::output {

// A few plain sentences that rank the largest losses. Names in them are printable and short.
Words findings(const analysis::Report& report);

// Threads that did the same, such as a pool's, taken together. The largest come first.
struct Blocker : analysis::BlockedOn {
  size_t threads;
};
std::vector<Blocker> blockers_of(const analysis::Where& where);

// "GPU 0", with its host where there are several.
std::string device_name(const timeline::TraceDevice& device, bool one_host);

}  // namespace weave::output
