// Says which of the kernel's uncore PMUs a machine should have, and why it may lack them. `root`
// goes before each path, so that tests can supply their own files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "counters/sources/uncore_table.h"

namespace weave::sources {

// Returns the kinds of PMU that this vendor's CPUs may have, the most important first.
std::vector<std::string> expected_pmus(const CpuModel& cpu, const std::string& root = "");

// Says why PMUs of this kind give no counter here, with the remedy. Returns an empty string if they
// give one.
std::string why_no_pmu(const CpuModel& cpu, const std::string& pmu, const std::string& root = "");

// Says why this machine has no uncore counter of one of catalog::kMetricGroups.
std::string why_no_group(const CpuModel& cpu, std::string_view group, const std::string& root = "");

}  // namespace weave::sources
