#pragma once

#include "analysis/gaps.h"
#include "analysis/own_code.h"
#include "analysis/report.h"

namespace weave::analysis {

// How long each input spent waiting for the others. The one that waits least is the one waited for.
// Empty for a single input.
std::vector<Rank> compare_ranks(const timeline::Trace& trace, const Selection& selection,
                                Threads& threads, OwnCode& code);

}  // namespace weave::analysis
