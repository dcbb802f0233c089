// What `perf weave report` says. Times are ns; lists are sorted with the largest first.
#pragma once

#include <optional>

#include "analysis/cause.h"
#include "analysis/own_code.h"
#include "analysis/selection.h"
#include "base/distribution.h"
#include "sources/metrics.h"

namespace weave::analysis {

inline constexpr const char* kUnknownFunction = "[unknown]";

struct NamedTime {
  std::string name;
  uint64_t ns;
};

// What the thread that ended a wait did meanwhile.
struct BlockedOn {
  uint32_t pid, tid;
  std::string thread;
  Cause cause;
  std::string function;
  uint64_t ns;
};

struct Where {
  std::string function, file;
  uint64_t ns = 0;
  std::vector<NamedTime> calls;
  std::vector<BlockedOn> blocked_on;
};

struct IdleCause {
  Cause cause = Cause::kUnknown;
  uint64_t ns = 0;
  std::vector<Where> where;
  std::vector<NamedTime> calls, remedies;
};

struct Device : timeline::TraceDevice {
  bool selected = false;
  uint64_t dispatches = 0;
  uint64_t span = 0;        // From the first start to the last end.
  uint64_t busy = 0;        // The union of its kernels and copies.
  uint64_t collective = 0;  // The part of that in which only collective kernels ran.
  std::vector<IdleCause> idle = {};
};

// Energy or traffic, of the whole socket or device, that fell in some spans.
struct Usage {
  std::string name, unit;
  double total = 0, per_second = 0;
  uint64_t interval = 0;  // Between readings.
  bool too_coarse = false;
  bool partial = false;  // Some of the spans' time has no readings.
};

struct Kernel {
  std::string name;
  uint32_t device = 0;
  std::string host;
  Distribution duration = {};
  Distribution launch_latency = {};  // From the start of the launching call.
  std::vector<Usage> usage = {};
};

struct Copies {
  timeline::OperationKind kind;
  uint32_t device;
  std::string host;
  uint64_t bytes = 0;
  Distribution duration = {};
};

struct Rank {
  uint32_t rank;
  std::string host, file;
  uint64_t host_wait, collective;
  bool is_straggler = false;

  // A host thread often waits for the very collective that is counted.
  uint64_t waited() const { return std::max(host_wait, collective); }
};

struct GpuSummary {
  std::vector<Device> devices;
  std::vector<Kernel> kernels;
  std::vector<Copies> copies;
  uint64_t uncorrelated = 0;
  uint64_t before_launch = 0;
};

// API calls, ranges or marks of one name.
struct Spans {
  std::string name;
  Distribution duration;
  std::vector<Usage> usage = {};
};

struct Gap {
  uint64_t start;
  std::optional<uint64_t> end;
};

// mean and max are levels for a gauge, and rates per second for a counter.
struct Counter {
  timeline::Series series;
  uint64_t readings = 0;
  uint64_t covered = 0;  // The time between them, gaps left out.
  std::optional<long double> total;
  std::optional<double> mean;
  std::optional<double> max;
  std::vector<Gap> gaps;
};

struct Function {
  std::string name;  // Empty if unknown.
  std::string file;
  uint64_t samples = 0;
  uint64_t period = 0;
};

struct CpuProfile {
  perfdata::EventCount event;
  std::vector<Function> functions;
};

struct Report {
  std::string file;
  std::string host;
  bool one_host = true;
  bool simulated = false;
  GpuSummary gpu;
  std::vector<Rank> ranks;
  std::vector<sources::Metric> metrics;
  uint64_t unwound_stacks = 0, truncated_stacks = 0;
  std::vector<Spans> apis;
  std::vector<Spans> ranges;
  std::vector<Spans> marks;
  std::vector<Counter> counters;
  std::vector<CpuProfile> cpu;
  std::vector<perfdata::EventCount> events;
  std::vector<perfdata::Loss> losses;
  std::vector<perfdata::Absence> absent;
  std::vector<timeline::Pause> pauses;
  Warnings warnings;
};

struct ReportOptions {
  timeline::TraceOptions inputs;
  Filters filters = {};
  Libraries libraries = {};
};

Report make_report(const ReportOptions& options);

}  // namespace weave::analysis
