// Puts advice, the straggler and a prediction into sentences.
#pragma once

#include <string>

#include "analysis/report.h"

namespace weave::report {

// Gives the evidence, its place, the usual remedy and its gain.
std::string advice_text(const analysis::Report& report, const analysis::Advice& advice);
// The report must have a straggler.
std::string straggler_text(const analysis::Report& report);
// The answers must have a prediction.
std::string what_if_text(const analysis::Answers& answers);

}  // namespace weave::report
