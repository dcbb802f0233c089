// What a live view asks of the recorder, and why such a view may see no GPU work.
#pragma once

#include <chrono>
#include <string>

#include "record/record.h"

namespace weave::record {

// Gives the job the settings for a dump of each interval, without the counters that `top` does not
// show.
void make_live(RecordJob& job, std::chrono::nanoseconds interval);

// Returns the reason, with its remedy, while the job runs.
std::string why_no_gpu_work_yet(const RecordJob& job);

}  // namespace weave::record
