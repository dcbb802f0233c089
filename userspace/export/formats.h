// What `perf weave export` calls. The ending of the output's name chooses the format.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"

namespace weave::analysis {
struct ReportOptions;
}

namespace weave::exporters {

// Returns the ending of each format, such as ".html".
std::vector<std::string> format_endings();

// Throws Error if `path` has the ending of no format.
void check_ending(const std::string& path);

// Reads the recordings that `options` names, and writes them to `path`. If that fails, it throws
// Error and leaves any older file in place. With `idle`, folded stacks show idle time in place of
// GPU time. Returns the warnings about both the recordings and the new file.
Warnings export_file(const analysis::ReportOptions& options, const std::string& path, bool idle);

}  // namespace weave::exporters
