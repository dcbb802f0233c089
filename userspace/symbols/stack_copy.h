// Unwinds a copy of a thread's user stack.
#pragma once

#include <cstdint>
#include <functional>

#include "symbols/call_frames.h"
#include "symbols/machine.h"

namespace weave::symbols {

// In its perf map, Python calls each function's trampoline py::FUNCTION:FILE.
inline constexpr std::string_view kPythonPrefix = "py::";

// Calls visit(address, location) for each frame, innermost first. Returns whether it reached the
// thread's outermost frame. The machine must have been advanced to the time of the copy.
bool unwind_copy(Machine& machine, uint32_t pid, UnwindState state,
                 const std::function<void(uint64_t, const Location&)>& visit);

}  // namespace weave::symbols
