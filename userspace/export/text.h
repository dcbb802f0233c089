#pragma once

#include "analysis/diff.h"
#include "analysis/info.h"
#include "analysis/report.h"

namespace weave::output {

struct TextOptions {
  size_t width = 120;
  size_t top = 15;  // Rows of each ranked table; 0 for all.
};

std::string to_text(const analysis::Report& report, const TextOptions& options);
std::string to_text(const analysis::Diff& diff, const TextOptions& options);
std::string to_text(const analysis::Info& info, const TextOptions& options);

}  // namespace weave::output
