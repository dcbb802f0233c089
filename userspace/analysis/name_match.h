// Matches the name of a kernel or a function as people write it.
#pragma once

#include <string>
#include <string_view>

namespace weave::analysis {

// Whether the glob fits the whole name, or the name without its return type, template arguments and
// parameters, or that without its namespaces and classes. A name that the report has
// shortened with "..." fits too.
bool matches_name(const std::string& glob, std::string_view name);

}  // namespace weave::analysis
