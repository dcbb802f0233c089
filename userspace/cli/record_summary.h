#pragma once

#include "session/record.h"

namespace weave::cli {

// One line on stderr for each stream: recorded, lost, or why absent. It is counted from the files.
void print_summary(const session::RecordJob& job, const session::Recorded& recorded);

}  // namespace weave::cli
