// What the name of a range says about it. The report and the flight recorder find steps by this.
#pragma once

#include <string>
#include <string_view>

namespace weave {

// Returns "step" for "step 12" or "step_12", and "ProfilerStep" for "ProfilerStep#12".
std::string without_number(std::string_view name);

// Whether a name such as "train_step" or "ProfilerStep#3" says that the range is a whole step.
bool is_named_as_step(std::string_view name);

// Operators and NCCL mark each of their calls with a range, which says nothing about the program.
bool is_range_of_a_library(std::string_view name);

}  // namespace weave
