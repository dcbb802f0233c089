// How the verbs print their results, their warnings and wrong usage.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace weave::cli {

// Prints the result on stdout, and then the warnings on stderr, so that a long result cannot scroll
// them off the screen. Throws Error if stdout cannot be written.
void print(const std::string& result, const Warnings& warnings = {});

// Prints the problem with a pointer to --help, and returns the exit status for wrong usage.
int wrong_usage(std::string_view problem);

}  // namespace weave::cli
