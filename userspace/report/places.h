// How the findings and the tables group the places of a program, and write them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "analysis/idle_table.h"

namespace weave::report {

// Returns a text such as "read_loss (train.py:117)", or "libmodel.so+0x1a2b" for stripped code.
// `width` limits the function's name. The results of this file are printable.
std::string place_text(const analysis::Place& place, size_t width);

// Returns what the place had called for at least half of its time, or else its largest API call.
std::string main_callee(const analysis::Where& where, size_t width);

// The time of one function, over all of its lines. The Place is that of its largest line.
struct FunctionTime : analysis::Place {
  uint64_t ns = 0;
  uint64_t line_ns = 0;  // The part that is on that line.
  uint64_t throttled_ns = 0;
  std::string call;    // The largest API call of that line, if it has any.
  std::string callee;  // See main_callee().
  std::vector<analysis::BlockedOn> blocked_on;
};

// Takes places and returns functions, both with the largest first.
std::vector<FunctionTime> functions_of(const std::vector<analysis::Where>& places);

// The idle time of one function over all causes.
struct FunctionTotal {
  FunctionTime time;
  analysis::Cause largest_cause;
};
std::vector<FunctionTotal> totals_by_function(const std::vector<analysis::IdleCause>& causes);

// Like place_text(), but it says so if other lines have much of the function's time.
std::string function_text(const FunctionTime& function, size_t width);

// A group of threads that something was blocked on. They were in the same
// function for the same cause, as the workers of a pool are.
struct Blocker {
  analysis::BlockedOn first;  // The largest line of the group.
  size_t thread_count;
  FunctionTime time;

  // Returns a text such as "thread 12 (python)" or "4 processes (pt_data_worker)".
  std::string subject() const;
};

// Returns the groups with the largest first.
std::vector<Blocker> blockers_of(const std::vector<analysis::BlockedOn>& lines);

}  // namespace weave::report
