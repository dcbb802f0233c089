// The phrases with which sentences say where a thread's time went, and why.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "analysis/activities.h"
#include "analysis/idle_table.h"
#include "report/places.h"

namespace weave::report {

// Returns a share as a sentence has it, such as "48 %".
std::string percent(uint64_t part, uint64_t whole);
// Returns the name of a kernel or a call, printable and short enough for a sentence.
std::string short_name(const std::string& name);

// One cause in one function, over all of its lines.
struct Stall {
  analysis::Cause cause;
  FunctionTime function;
  bool is_host_time = false;  // The cause is unknown, since an import has no thread states.

  // Returns a phrase such as "in decode_jpeg (data.py:31), computing on the host".
  std::string describe() const;
};

std::vector<Stall> largest_stalls(const std::vector<analysis::IdleCause>& causes, size_t count);

// Returns a phrase such as "in rare_path (train.py:88)" or "on the GPU, in gemm".
std::string describe(const analysis::Activity& activity);

}  // namespace weave::report
