// Explains why a command's GPU work was not traced, and what the user can do about it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace weave::record {

struct CheckIns;

// Guesses from the program's file why it loaded no adapter. The text follows "Most likely ".
std::string why_no_adapter(const std::string& program);

// Tells whether a running process has loaded libweave, as it has if it has loaded any adapter.
bool has_libweave(uint32_t pid);

// Returns why the run of `program` cannot have been recorded, or nothing if it may have been.
std::optional<std::string> diagnose(const CheckIns& check_ins, const std::string& program);

}  // namespace weave::record
