// Recognises, in a recording, the PMUs that our kernel module provides.
#pragma once

#include <string>
#include <string_view>

#include "perfdata/metadata.h"

namespace weave::timeline {

bool is_module_pmu(std::string_view pmu);
// Whether the PMU declared that its readings are made up.
bool is_simulated_pmu(const perfdata::Metadata& meta, const std::string& pmu);
// Whether any of the recording's events belongs to such a PMU.
bool samples_simulated_pmu(const perfdata::Metadata& meta);

}  // namespace weave::timeline
