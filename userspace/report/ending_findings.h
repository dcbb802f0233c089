// The findings on how a recording ends: in a hang, or with the slow step that a dump was written
// for.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "analysis/report.h"

namespace weave::report {

// The first sentence stands by itself. There are none for a recording that simply ended.
std::vector<std::string> ending_findings(const analysis::Report& report);

// The index of the step for which a dump was written, if the report has explained it.
std::optional<size_t> triggering_step(const analysis::Report& report);
// The step must be one of those in Steps::excess.
std::string slow_step_text(const analysis::Steps& steps, size_t index);

// Returns a phrase such as "waiting for a lock" or "inside MPI_Allreduce".
std::string state_text(const analysis::PresentThread& thread);

}  // namespace weave::report
