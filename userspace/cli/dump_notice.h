// Tells the user of a flight recorder's dump: why it was written, and its first finding.
#pragma once

#include "record/record.h"

namespace weave::cli {

void print_dump_notice(const record::Dump& dump);

}  // namespace weave::cli
