// What the verbs print with --json. Other programs rely on the keys, which
// Documentation/reports.md lists.
#pragma once

#include <string>
#include <vector>

#include "analysis/diff.h"
#include "analysis/info.h"
#include "analysis/report.h"
#include "memory/memory_report.h"

namespace weave::report {

std::string to_json(const analysis::Report& report);
std::string to_json(const analysis::Diff& diff);
std::string to_json(const analysis::Info& info);
std::string to_json(const memory::MemoryReport& report);

// Returns one line of the output of `stat`, which prints a line for each interval.
std::string to_json(const std::vector<catalog::Metric>& metrics, double seconds, bool is_total,
                    const Warnings& warnings);

}  // namespace weave::report
