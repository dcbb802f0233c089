// The keys are a contract: see Documentation/reports.md.
#pragma once

#include "analysis/diff.h"
#include "analysis/info.h"
#include "analysis/memory.h"
#include "analysis/report.h"

namespace weave::output {

std::string to_json(const analysis::Report& report);
std::string to_json(const analysis::Diff& diff);
// One line of `stat`.
std::string to_json(const std::vector<sources::Metric>& metrics, double seconds, bool is_total,
                    const Warnings& warnings);
std::string to_json(const analysis::Info& info);
std::string to_json(const analysis::MemoryReport& report);

}  // namespace weave::output
