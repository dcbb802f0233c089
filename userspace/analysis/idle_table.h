// Turns the totals of idle time, which go by stack, into the report's rows, which go by function.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/cause.h"
#include "timeline/trace.h"

namespace weave::analysis {

class OwnCode;
struct IdleTotals;

inline constexpr const char* kUnknownFunction = "[unknown]";

struct NamedTime {
  std::string name;
  uint64_t ns;
};

// What the thread that ended a wait was doing during that wait.
struct BlockedOn {
  uint32_t pid, tid;
  std::string thread;
  Cause cause;
  std::string function;
  uint64_t ns;
};

// The idle time of one cause in one function of the user's code.
struct Where {
  std::string function, file;
  uint64_t ns = 0;
  std::vector<NamedTime> calls;  // The API calls in which the time was spent.
  std::vector<BlockedOn> blocked_on;
};

// The idle time of one cause on one GPU.
struct IdleCause {
  Cause cause = Cause::kUnknown;
  uint64_t ns = 0;
  std::vector<Where> where;
  std::vector<NamedTime> calls;
  std::vector<NamedTime> remedies;  // For an unknown cause, what is missing and how to record it.
};

// `device` is an index into Trace::devices.
std::vector<IdleCause> make_idle_table(const timeline::Trace& trace, const IdleTotals& totals,
                                       uint32_t device, OwnCode& own_code);

}  // namespace weave::analysis
