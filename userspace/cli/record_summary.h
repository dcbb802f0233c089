// What `perf weave record` prints when the recording has ended.
#pragma once

#include "record/record.h"

namespace weave::cli {

// Prints a line on stderr for each stream, with how many events were recorded and lost, or why
// there are none. The counts come from reading the finished files, so they are what a report will
// find.
void print_summary(const record::RecordJob& job, const record::RecordResult& result);

}  // namespace weave::cli
