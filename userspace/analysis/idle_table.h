// Turns the totals of idle time, which go by stack, into the report's rows, which go by place.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "analysis/cause.h"
#include "analysis/idle_slice.h"
#include "analysis/place.h"
#include "timeline/trace.h"

namespace weave::analysis {

class OwnCode;
struct IdleTotal;
struct IdleTotals;

struct NamedTime {
  std::string name;
  uint64_t ns;
};

// What the thread at the root of a wait was doing during it. For cpu_starved, it is the task that
// had the CPU, whose ids are 0 if it is outside the recorder's pid namespace.
struct BlockedOn : Place {
  uint32_t pid = 0, tid = 0;
  std::string thread;
  Cause cause = Cause::kUnknown;
  uint64_t ns = 0;
};

// The idle time of one cause at one place in the user's code.
struct Where : Place {
  uint64_t ns = 0;
  uint64_t throttled_ns =
      0;  // The part in which the job's cgroup had used up its quota of CPU time.
  std::vector<NamedTime> calls;    // The API calls in which the time was spent.
  std::vector<NamedTime> callees;  // The functions that a line of Python had called.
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
                                       uint32_t device, IdlePart part, OwnCode& own_code);
// Makes one table of the totals that pass the test, whatever their device.
std::vector<IdleCause> make_idle_table(const timeline::Trace& trace, const IdleTotals& totals,
                                       OwnCode& own_code,
                                       const std::function<bool(const IdleTotal&)>& belongs);

uint64_t total_ns(const std::vector<IdleCause>& causes);

}  // namespace weave::analysis
