// Writes an interval's figures as JSON, with the report's keys where it has the same thing.
#pragma once

#include <string>

#include "top/figures.h"

namespace weave::top {

// Returns one line, with its newline.
std::string to_json(const Figures& figures);

}  // namespace weave::top
