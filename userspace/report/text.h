// What `report`, `report --diff` and `info` print for a person to read.
#pragma once

#include <cstddef>
#include <string>

#include "analysis/diff.h"
#include "analysis/info.h"
#include "analysis/report.h"

namespace weave::report {

struct TextOptions {
  size_t width = 120;
  size_t top = 15;  // The most rows that a ranked table shows. 0 shows them all.
};

std::string to_text(const analysis::Report& report, const TextOptions& options);
std::string to_text(const analysis::Diff& diff, const TextOptions& options);
std::string to_text(const analysis::Info& info, const TextOptions& options);

// Says in one sentence whether the job got slower.
std::string verdict_of(const analysis::Diff& diff);

}  // namespace weave::report
